package paced

import (
	"context"
	"errors"
	"net"

	"github.com/madstack/madstack/mad"
)

// EndsSweep reports whether a request's error means that no other can succeed for now.
func EndsSweep(ctx context.Context, err error) bool {
	return IsFatal(ctx, err) || errors.Is(err, ErrFabricSilent)
}

// IsFatal reports whether a request's error means that no other can ever succeed.
func IsFatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, mad.ErrClosed) || errors.Is(err, mad.ErrDeviceGone) || errors.Is(err, net.ErrClosed)
}
