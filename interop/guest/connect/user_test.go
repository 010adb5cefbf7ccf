//go:build interop && ibverbs

package connect

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const ordinaryUser = 1000

// userCommand runs a program without privileges, and with the kernel's default limit on locked memory.
func userCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryUser, Gid: ordinaryUser}}
	}
	return cmd
}

// userProcess runs t's top-level test again, in a process of an ordinary user.
// env, such as "ROLE=server", tells it apart.
func userProcess(t *testing.T, env ...string) *exec.Cmd {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	name, _, _ := strings.Cut(t.Name(), "/")
	cmd := userCommand(t, program, "-test.v", "-test.timeout=2m", "-test.run=^"+regexp.QuoteMeta(name)+"$")
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

// ranAsUser moves a top-level test to a process of an ordinary user. The test starts with:
//
//	if ranAsUser(t) {
//		return
//	}
func ranAsUser(t *testing.T) bool {
	t.Helper()
	if os.Getuid() != 0 {
		return false
	}
	out, err := userProcess(t).CombinedOutput()
	t.Logf("as user %d:\n%s", ordinaryUser, out)
	must(t, err)
	if !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Error("the test did not run")
	}
	return true
}
