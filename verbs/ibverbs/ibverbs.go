// Package ibverbs is the provider of package verbs for real adapters. It calls
// libibverbs through cgo, so it needs Linux, a C compiler, the library's
// headers (libibverbs-dev on Debian, rdma-core-devel on RHEL) and a build tag:
//
//	go build -tags ibverbs
//
// Without them it still compiles, and [Open] says what is missing.
//
// It has run on Soft-RoCE, and never on InfiniBand hardware.
package ibverbs

import (
	"fmt"

	"github.com/madstack/madstack/verbs"
)

// Open opens the adapter with a name such as "mlx5_0", as a
// [verbs.OneSidedDevice]. The error wraps [syscall.ENODEV] if there is none,
// and [errors.ErrUnsupported] in a program built without libibverbs.
func Open(name string) (verbs.Device, error) {
	device, err := open(name)
	if err != nil {
		return nil, fmt.Errorf("open RDMA device %q: %w", name, err)
	}
	return device, nil
}
