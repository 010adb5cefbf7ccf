// Package ibsim is a [mad.Transport] on a running ibsim, the InfiniBand fabric
// simulator. It speaks ibsim's socket protocol itself, so it needs no preloaded
// library, and adds the request tracking that the Linux kernel would supply.
// It works on Linux only, which alone has abstract unix sockets.
//
// The simulator differs from hardware in ways that no client can hide:
//
//   - A client receives requests only while it is marked as a subnet manager.
//     The transport sets that mark while any Listen or AdvertiseSM is open. The
//     port then lists as IsSM, and the master SM sends it Get(SMInfo).
//   - A port's requests all go to one marked client, and the last client to
//     change its mark decides the IsSM capability. So listen on a node of your
//     own, not on the SM's: a second listener there is not refused.
//   - SL, P_Key index and path bits are not carried, and a GRH is refused.
//   - It has ten client slots. A process that dies without Close keeps its slot
//     until the simulator next tries to send it something.
//
// It also attaches to "madtool sim" and to package sim's Fabric.Serve. Of those
// differences only the third applies there, since they route requests as Linux does.
package ibsim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
)

// The reasons why a running simulator refuses [Dial].
var (
	ErrUnknownHost = errors.New("no such node")
	ErrNoSlot      = errors.New("no free client slot")
)

// A Config names a simulator and a node in it.
type Config struct {
	// Name is the prefix of the simulator's sockets, its IBSIM_SOCKNAME. The default is "sim".
	Name string
	// Host is the name or description of the node to attach to, at its first
	// port. The default is the first node in the simulator's net file.
	Host string
}

func (c Config) validate() error {
	switch {
	case runtime.GOOS != "linux":
		return fmt.Errorf("%w: %s has no abstract unix sockets", errors.ErrUnsupported, runtime.GOOS)
	case len(c.Name) > ibsimwire.MaxName:
		return fmt.Errorf("the socket prefix has %d bytes, and at most %d fit", len(c.Name), ibsimwire.MaxName)
	case len(c.Host) > ibsimwire.MaxNodeName:
		return fmt.Errorf("host %q has %d bytes, and the protocol carries at most %d", c.Host, len(c.Host), ibsimwire.MaxNodeName)
	case strings.ContainsRune(c.Name+c.Host, 0):
		return errors.New("the socket prefix or the host contains a NUL")
	}
	return nil
}

// A Transport is one client of a simulator. A process may have several.
type Transport struct {
	link  *link
	file  *softmad.File
	close func() error
}

var _ mad.CapableTransport = (*Transport)(nil)

// Dial attaches to a node of a running simulator. The context bounds the
// attaching only. If no simulator is there, the error wraps [mad.ErrDeviceGone].
func Dial(ctx context.Context, config Config) (*Transport, error) {
	config.Name = cmp.Or(config.Name, ibsimwire.DefaultName)
	t, err := dial(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("attach to ibsim %q: %w", config.Name, err)
	}
	return t, nil
}

func dial(ctx context.Context, config Config) (*Transport, error) {
	if err := cmp.Or(config.validate(), ctx.Err()); err != nil {
		return nil, err
	}
	s, err := attach(ctx, config)
	if err != nil {
		return nil, err
	}
	l := startLink(s)
	t := &Transport{link: l, file: l.device.Open()}
	t.close = sync.OnceValue(func() error {
		l.refuseSends()
		return errors.Join(t.file.Close(), l.close())
	})
	if l.identity, err = identify(ctx, l.device); err != nil {
		_ = t.Close() // err says more
		return nil, err
	}
	return t, nil
}

// Send implements [mad.Transport]. If the simulator takes nothing for five
// seconds, it gives up with an error that wraps os.ErrDeadlineExceeded.
func (t *Transport) Send(packets []mad.Packet) (int, error) { return t.file.Send(packets) }

// Recv implements [mad.Transport]. A request that ibsim cannot deliver
// times out at once. A simulator that has exited is noticed within a second.
func (t *Transport) Recv(packets []mad.Packet) (int, error) { return t.file.Recv(packets) }

// Listen implements [mad.Transport]. On ibsim it marks the port as a subnet
// manager's; the package's documentation says why.
func (t *Transport) Listen(route mad.Route) (io.Closer, error) {
	listener, err := t.file.Listen(route)
	if err != nil {
		return nil, err
	}
	t.link.routes.add(route)
	forget := func() error {
		t.link.routes.remove(route)
		return listener.Close()
	}
	if err := t.link.subscribe(route, true); err != nil {
		return nil, errors.Join(err, forget())
	}
	return closerFunc(sync.OnceValue(func() error { return errors.Join(t.link.subscribe(route, false), forget()) })), nil
}

// AdvertiseSM implements [mad.Transport].
func (t *Transport) AdvertiseSM() (io.Closer, error) { return t.file.AdvertiseSM() }

// Port implements [mad.Transport]. The device is always named ibsim0.
func (t *Transport) Port(ctx context.Context) (mad.Port, error) { return t.file.Port(ctx) }

// OffloadsRMPP implements [mad.Transport]. It is false: ibsim has no RMPP.
func (t *Transport) OffloadsRMPP() bool { return false }

// Capabilities implements [mad.CapableTransport]. The sockets lose nothing.
func (t *Transport) Capabilities() mad.Capabilities { return mad.Capabilities{Lossless: true} }

// Close implements [mad.Transport], and frees the client's slot.
func (t *Transport) Close() error { return t.close() }

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
