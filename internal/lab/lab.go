// Package lab starts real peers for tests: ibsim, OpenSM and the C tools, by
// way of the scripts in interop/lab. Every process ends with its test.
package lab

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const umadHeader = "/usr/include/infiniband/umad.h"

// RegisterTable is mstflint's description of the registers of NVIDIA's switches.
const RegisterTable = "/usr/share/mstflint/prm_dbs/switch/ext/register_access_table.adb"

// RegisterLibrary is mstflint's library for reading registers.
const RegisterLibrary = "/usr/lib/x86_64-linux-gnu/mstflint/python_tools/cmtcr.so"

var debianPackages = map[string]string{
	"vendstat": "infiniband-diags", RegisterTable: "mstflint", RegisterLibrary: "mstflint",
	"scontrol": "slurm-client", "unshare": "util-linux",
	"ibdmchk": "ibutils", "ibsim": "ibsim-utils", "ibsim-run": "ibsim-utils", "opensm": "opensm", "osmtest": "opensm",
	"saquery": "infiniband-diags", "smpquery": "infiniband-diags", "perfquery": "infiniband-diags",
	"sminfo": "infiniband-diags", "ibnetdiscover": "infiniband-diags", "iblinkinfo": "infiniband-diags",
	"ibtracert": "infiniband-diags", "ibroute": "infiniband-diags", "ibstat": "infiniband-diags",
	"ibaddr": "infiniband-diags", "ibportstate": "infiniband-diags", "ibqueryerrors": "infiniband-diags",
	"dump_fts":   "infiniband-diags",
	"ib_send_bw": "perftest", "ib_write_bw": "perftest",
	"promtool":           "prometheus",
	"qemu-system-x86_64": "qemu-system-x86", "awk": "mawk", "tshark": "tshark", umadHeader: "libibumad-dev",
	"busybox": "busybox-static", "ip": "iproute2", "rping": "rdmacm-utils", "ibv_devinfo": "ibverbs-utils", rxeDriver: "ibverbs-providers",
	"/usr/include/rdma/ib_user_mad.h":        "linux-libc-dev",
	"/usr/include/rdma/rdma_user_cm.h":       "linux-libc-dev",
	"/usr/include/rdma/rdma_cma.h":           "librdmacm-dev",
	"/usr/include/infiniband/verbs.h":        "libibverbs-dev",
	"/usr/include/infiniband/iba/ib_types.h": "libopensm-dev", "/usr/include/infiniband/mad.h": "libibmad-dev",
}

// DebianPackage returns the package that holds a program.
func DebianPackage(program string) string { return cmp.Or(debianPackages[program], program) }

// Need skips the test unless every program, or absolute path, is installed.
// With CI=true it fails the test instead.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	var missing []string
	for _, program := range programs {
		if _, err := find(program); err != nil {
			missing = append(missing, fmt.Sprintf("%s is missing: apt-get install %s", program, DebianPackage(program)))
		}
	}
	if runtime.GOOS != "linux" {
		missing = []string{"the real peers run on Linux only"}
	}
	if len(missing) > 0 && os.Getenv("CI") == "true" {
		t.Fatal(strings.Join(missing, "\n"))
	} else if len(missing) > 0 {
		t.Skip(strings.Join(missing, "\n"))
	}
}

// Paths is [Need], and returns where the programs are.
func Paths(t testing.TB, programs ...string) []string {
	t.Helper()
	Need(t, programs...)
	paths := make([]string, len(programs))
	for i, program := range programs {
		paths[i], _ = find(program) // Need has found it
	}
	return paths
}

// find also looks in /usr/sbin, which is not on an ordinary user's PATH.
func find(program string) (string, error) {
	if filepath.IsAbs(program) {
		_, err := os.Stat(program)
		return program, err
	}
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	return exec.LookPath("/usr/sbin/" + program)
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// File returns the path of a file in interop/lab, such as "vm".
func File(t testing.TB, name string) string {
	t.Helper()
	root, err := moduleRoot()
	check(t, err)
	return filepath.Join(root, "interop", "lab", name)
}

// FatTree returns the path of a net file with pods * (radix/2)² hosts, named
// node00000 and up, below switches named leafP-N, spineP-N and coreP-N.
func FatTree(t testing.TB, radix, pods int) string {
	t.Helper()
	Need(t, "bash", "awk")
	net, err := exec.Command(File(t, "fattree"), strconv.Itoa(radix), strconv.Itoa(pods)).Output()
	check(t, err)
	path := filepath.Join(t.TempDir(), "fattree.net")
	check(t, os.WriteFile(path, net, 0o600))
	return path
}

var buildMadtool = sync.OnceValues(func() (string, error) {
	root, rootErr := moduleRoot()
	self, err := os.Executable()
	if err := cmp.Or(rootErr, err); err != nil {
		return "", err
	}
	// Beside the test binary, it is removed when go test ends.
	path := filepath.Join(filepath.Dir(self), "madtool")
	build := exec.Command("go", "build", "-ldflags=-w", "-o", path, "./cmd/madtool")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build madtool: %w\n%s", err, out)
	}
	return path, nil
})

// Madtool returns the path of madtool, which it builds once for each test binary.
func Madtool(t testing.TB) string {
	t.Helper()
	path, err := buildMadtool()
	check(t, err)
	return path
}

// Command returns a command that is killed when the test, or the test binary, ends.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	dieWithParent(cmd)
	return cmd
}

// A Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // -1 after a signal
}

// Run runs cmd to its end. It fails the test only if cmd cannot be started.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
