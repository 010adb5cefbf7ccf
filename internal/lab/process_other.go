//go:build !linux

package lab

import "os/exec"

// dieWithParent has no means to work with outside Linux.
func dieWithParent(*exec.Cmd) {}
