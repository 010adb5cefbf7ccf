//go:build !linux

package cli

import "os"

// WidenPipe does nothing: only Linux can resize a pipe.
func WidenPipe(*os.File) {}
