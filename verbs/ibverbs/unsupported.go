//go:build !(ibverbs && cgo && linux)

package ibverbs

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/verbs"
)

func open(string) (verbs.Device, error) {
	return nil, fmt.Errorf("%w: this program was built without libibverbs; "+
		"on Linux, install libibverbs-dev and build with CGO_ENABLED=1 and -tags ibverbs", errors.ErrUnsupported)
}
