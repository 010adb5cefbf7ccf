package rdmacm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

var (
	// ErrDeviceRemoved ends whatever used an adapter that has gone. Close all
	// that was opened on it, as its removal may wait for that.
	ErrDeviceRemoved = errors.New("the RDMA device was removed")
	// ErrAddressChanged ends a [Listener] whose address has moved to another
	// port, as when a bond fails over. Listen again. Connections stay where they are.
	ErrAddressChanged = errors.New("the address has moved to another port")
)

type eventKind uint32

const (
	eventAddrResolved eventKind = iota
	eventAddrError
	eventRouteResolved
	eventRouteError
	eventConnectRequest
	eventConnectResponse
	eventConnectError
	eventUnreachable
	eventRejected
	eventEstablished
	eventDisconnected
	eventDeviceRemoval
	eventMulticastJoin
	eventMulticastError
	eventAddrChange
	eventTimewaitExit
)

// isHint reports whether the event leaves a route or a connection as it was.
// So does any that a later kernel adds, as programs could not be expected to know it.
func (e *event) isHint() bool { return e.event > eventDeviceRemoval }

// err is the failure that an event means to someone who awaited another.
func (e *event) err() error {
	switch e.event {
	case eventAddrError:
		return fmt.Errorf("no RDMA device reaches the address: %w", e.errno())
	case eventRouteError:
		return fmt.Errorf("no path to the peer's port: %w", e.errno())
	case eventConnectError:
		return fmt.Errorf("the handshake failed: %w", e.errno())
	case eventUnreachable:
		return fmt.Errorf("the peer's connection manager does not answer: %w", e.errno())
	case eventRejected:
		return &cm.RejectError{Reason: wire.RejectReason(e.status), PrivateData: e.privateData()}
	case eventDisconnected:
		return cm.ErrDisconnected
	case eventDeviceRemoval:
		return ErrDeviceRemoved
	case eventAddrChange:
		return ErrAddressChanged
	}
	return fmt.Errorf("unexpected rdma_cm event %d with status %d", e.event, e.status)
}

func (e *event) errno() error {
	errno := syscall.Errno(max(e.status, -e.status))
	if errno == syscall.ETIMEDOUT {
		return fmt.Errorf("%w (%w)", mad.ErrTimeout, errno)
	}
	return errno
}

func (e *event) privateData() []byte {
	return slices.Clone(e.param.privateData[:e.param.privateDataLen])
}

// poll takes the oldest event, or gives EAGAIN.
func (i *id) poll() (event, error) {
	var body getEvent
	return ask[event](i, cmdGetEvent, &body, &body.response)
}

// next waits for an event. One goroutine at a time may call it.
func (i *id) next(ctx context.Context) (e event, err error) {
	if err := ctx.Err(); err != nil {
		return e, err
	}
	defer i.interruptOn(ctx)()
	// An event is fetched by a write, but announced by the descriptor becoming readable.
	waitErr := i.raw.Read(func(uintptr) bool {
		e, err = i.poll()
		return !errors.Is(err, syscall.EAGAIN)
	})
	switch {
	case waitErr == nil:
		return e, err
	case errors.Is(waitErr, os.ErrDeadlineExceeded):
		return e, ctx.Err()
	}
	return e, i.control(func(uintptr) error { return waitErr }) // which tells a closed descriptor from a broken one
}

// interruptOn makes the end of ctx end the wait for an event, until stop is called.
// Setting a deadline fails only after Close, which ends the wait too.
func (i *id) interruptOn(ctx context.Context) (stop func()) {
	interrupted := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		_ = i.file.SetReadDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	return func() {
		if !cancel() {
			<-interrupted
			_ = i.file.SetReadDeadline(time.Time{})
		}
	}
}

// await waits for an event of a wanted kind. Any other but a hint is an error.
func (i *id) await(ctx context.Context, wanted ...eventKind) (event, error) {
	for {
		e, err := i.next(ctx)
		switch {
		case err != nil || slices.Contains(wanted, e.event):
			return e, err
		case !e.isHint():
			return e, e.err()
		}
	}
}

// explain replaces a command's errno by the event that caused it, if one is
// queued: after a rejection or a removal, the kernel says only EINVAL or the like.
func (i *id) explain(err error) error {
	for {
		e, pollErr := i.poll()
		if pollErr != nil {
			return err
		}
		if !e.isHint() {
			return e.err()
		}
	}
}
