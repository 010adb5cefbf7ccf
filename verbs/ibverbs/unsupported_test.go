//go:build !(ibverbs && cgo && linux)

package ibverbs

import (
	"errors"
	"strings"
	"testing"
)

func TestOpenSaysHowToGetTheProvider(t *testing.T) {
	device, err := Open("mlx5_0")
	if device != nil || !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "-tags ibverbs") {
		t.Errorf("got %v, %v", device, err)
	}
}
