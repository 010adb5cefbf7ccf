package rdmacm

import (
	"os"
	"syscall"
)

var thisKernel = &kernel{
	open: func() (*os.File, error) {
		return os.OpenFile("/dev/infiniband/rdma_cm", os.O_RDWR|syscall.O_NONBLOCK, 0)
	},
	write: func(fd uintptr, message, _ []byte) error {
		_, err := syscall.Write(int(fd), message)
		return err
	},
	devices: os.DirFS("/sys/class/infiniband"),
}
