//go:build !linux

package rdmacm

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

var thisKernel = &kernel{open: func() (*os.File, error) {
	return nil, fmt.Errorf("%w: rdma_cm needs Linux, and this is %s", errors.ErrUnsupported, runtime.GOOS)
}}
