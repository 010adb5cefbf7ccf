package lab

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers a panic or a timeout of the test binary, which run no cleanup.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
