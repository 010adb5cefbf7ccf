package lab

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Guest is one boot of Debian's kernel with Soft-RoCE. The header of
// interop/lab/vm describes what it finds there.
type Guest struct {
	Files   []string // programs for its PATH
	Command string   // for its shell
	NoCM    bool     // leaves the kernel's connection manager out, which frees that class
	// InfiniBand gives it ibsim, OpenSM and what [Subnet.Plug] needs, by way of interop/lab/ibvm.
	InfiniBand bool
	// Timeout bounds its life, boot included: 4 min by default.
	Timeout time.Duration
}

// InGuest reports whether this process runs in a [Guest].
func InGuest() bool { return os.Getenv("IN_LAB_VM") == "1" }

// NeedVM is [Need] for all that a [Guest] is made of.
func NeedVM(t testing.TB) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("a guest is built from the programs of an amd64 host")
	}
	Need(t, "qemu-system-x86_64", "cpio", "kmod", "busybox", "ip", "rping", "ibv_devinfo", rxeDriver)
}

const rxeDriver = "/etc/libibverbs.d/rxe.driver"

// Run boots the guest, and returns its command's output, all in Stdout, and status.
func (g Guest) Run(t testing.TB) Result {
	t.Helper()
	return g.start(t)()
}

// RunPair boots two guests on one wire: first is fe80::ff:fe00:1 and 192.0.2.1,
// and second is fe80::ff:fe00:2 and 192.0.2.2. Either may be ready before the other.
func RunPair(t testing.TB, first, second Guest) (Result, Result) {
	t.Helper()
	NeedVM(t)
	dir, err := os.MkdirTemp("", "wire") //nolint:usetesting // a test's name can make a socket's path too long
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	socket := filepath.Join(dir, "socket")
	awaitFirst, awaitSecond := first.start(t, "VM_LISTEN="+socket), second.start(t, "VM_CONNECT="+socket)
	// The first boots only once the second has connected, so the second's failure must not wait for it.
	last := awaitSecond()
	return awaitFirst(), last
}

func (g Guest) start(t testing.TB, env ...string) (await func() Result) {
	t.Helper()
	NeedVM(t)
	script := "vm"
	if g.InfiniBand {
		Need(t, "make", "gcc", "ibsim", "opensm")
		script = "ibvm"
	}
	cmd := exec.CommandContext(t.Context(), File(t, script), g.Files...)
	cmd.Args = append(cmd.Args, "--", g.Command)
	cmd.Env = append(append(os.Environ(), env...), fmt.Sprintf("VM_TIMEOUT=%.0f", cmp.Or(g.Timeout, 4*time.Minute).Seconds()))
	if g.NoCM {
		cmd.Env = append(cmd.Env, "VM_NO_CM=1")
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets the script end QEMU
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(t, cmd.Start())
	return func() Result {
		t.Helper()
		_ = cmd.Wait() // the status says it all
		result := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
		if code := result.ExitCode; code < 0 || code == 124 || code == 125 {
			t.Fatalf("the guest did not run to its end: %s\n%s", result.Stderr, tail(result.Stdout))
		}
		return result
	}
}

// GuestTests is a test binary for a [Guest]. Its package's TestMain should be [GuestMain].
type GuestTests struct{ path string }

// GuestMain runs a package's tests in a guest. Elsewhere it only lets them be
// listed, so that they never touch the host's own devices.
func GuestMain(m *testing.M) {
	if InGuest() || len(os.Args) > 1 && os.Args[1] == "-test.list" {
		m.Run()
	}
}

// BuildGuestTests compiles the tests of a package, such as "./interop/guest",
// with the tag interop. Further tags, such as ibverbs, turn cgo on.
func BuildGuestTests(t testing.TB, pkg string, cgoTags ...string) GuestTests {
	t.Helper()
	NeedVM(t)
	root, err := moduleRoot()
	check(t, err)
	path := filepath.Join(t.TempDir(), filepath.Base(pkg)+".test")
	build := Command(t, "go", "test", "-c", "-ldflags=-s", "-o", path, "-tags", strings.Join(append([]string{"interop"}, cgoTags...), ","), pkg)
	build.Dir, build.Env = root, append(os.Environ(), fmt.Sprint("CGO_ENABLED=", min(len(cgoTags), 1)))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the tests of %s: %v\n%s", pkg, err, out)
	}
	return GuestTests{path}
}

// Guest returns a guest that runs the top-level tests that match pattern.
func (g GuestTests) Guest(pattern string) Guest {
	quoted := "'" + strings.ReplaceAll(pattern, "'", `'\''`) + "'"
	return Guest{
		Files:   []string{g.path},
		Command: filepath.Base(g.path) + " -test.v=test2json -test.parallel=8 -test.timeout=3m -test.run " + quoted,
	}
}

// Report makes a subtest of each test that matches pattern, with the output that
// it had in the guest. One that did not pass there fails, even if it was skipped.
func (g GuestTests) Report(t *testing.T, pattern string, result Result) {
	t.Helper()
	names := strings.Fields(Run(t, Command(t, g.path, "-test.list", pattern)).Stdout)
	if len(names) == 0 {
		t.Fatalf("no guest test matches %q", pattern)
	}
	outputs, outcomes := parseTests(t, result.Stdout)
	for _, name := range names {
		t.Run(strings.TrimPrefix(name, "Test"), func(t *testing.T) {
			fmt.Fprint(t.Output(), outputs[name])
			if outcomes[name] != "pass" {
				t.Errorf("its outcome in the guest: %s", cmp.Or(outcomes[name], "never started"))
			}
		})
	}
	if result.ExitCode != 0 {
		t.Errorf("the guest's tests ended with status %d:\n%s%s", result.ExitCode, outputs[""], result.Stderr)
	}
}

// parseTests returns the output, its subtests' included, and the last event of each top-level test.
func parseTests(t *testing.T, text string) (outputs, outcomes map[string]string) {
	t.Helper()
	convert := Command(t, "go", "tool", "test2json")
	convert.Stdin = strings.NewReader(text)
	converted, err := convert.Output()
	check(t, err)
	outputs, outcomes = map[string]string{}, map[string]string{}
	for line := range bytes.Lines(converted) {
		var event struct{ Action, Test, Output string }
		check(t, json.Unmarshal(line, &event))
		top, _, _ := strings.Cut(event.Test, "/")
		if event.Action != "output" {
			outcomes[event.Test] = event.Action
		} else if !strings.HasPrefix(event.Output, "=== ") {
			outputs[top] += event.Output
		}
	}
	return outputs, outcomes
}
