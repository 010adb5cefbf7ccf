package cm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A ServiceID is what a listener is found by, as a TCP server is by its port.
type ServiceID uint64

// String returns 0x and 16 hexadecimal digits.
func (id ServiceID) String() string { return mad.GUID(id).String() }

// A Destination is a service and the way to it.
type Destination struct {
	Service ServiceID
	// Path leads from the manager's port to the peer's, as the SA gave it. RoCE
	// has no SA: fill in SGID, DGID, MTU and HopLimit.
	Path wire.PathRecord
	// GIDIndex is where the port's table holds Path.SGID.
	GIDIndex uint8
}

// String names the service and the port.
func (d Destination) String() string {
	return fmt.Sprintf("service %v at %v", d.Service, mad.Addr{LID: d.Path.DLID, GRH: mad.GRH{GID: d.Path.DGID}})
}

// address returns where the peer's manager is.
func (m *Manager) address(ctx context.Context, d *Destination) (mad.Addr, mad.Port, error) {
	port, err := m.general.Refresh(ctx)
	if err != nil {
		return mad.Addr{}, port, err
	}
	path := &d.Path
	path.PKey = cmp.Or(path.PKey, mad.DefaultPKey)
	index, ok := port.PKeyIndex(path.PKey)
	to := mad.Addr{LID: path.DLID, QP: 1, SL: path.SL, PathBits: pathBits(port, path.SLID), PKeyIndex: index}
	if path.HopLimit > 0 || port.NeedsGRH {
		to.GRH = mad.GRH{
			GID: path.DGID, LocalIndex: d.GIDIndex, HopLimit: path.HopLimit, TrafficClass: path.TrafficClass, FlowLabel: path.FlowLabel,
		}
	}
	switch {
	case port.State != mad.PortActive:
		err = fmt.Errorf("%v is %v, not Active", port, port.State)
	case !ok:
		err = fmt.Errorf("%v is not in the path's partition, %#04x", port, uint16(path.PKey))
	case !port.NeedsGRH && !path.DLID.IsUnicast() || port.NeedsGRH && path.DGID.IsZero():
		err = fmt.Errorf("the path has no destination that %v can send to; get one from the SA", port)
	}
	return to, port, err
}

// InitAttrs returns what Dial would give for INIT, for a caller that posts receives before it dials.
func (m *Manager) InitAttrs(ctx context.Context, to Destination) (InitAttrs, error) {
	addr, port, err := m.address(ctx, &to)
	return InitAttrs{port.Number, addr.PKeyIndex}, err
}

// Dial connects the caller's QP to a service. Its error wraps a [*RejectError],
// [mad.ErrTimeout], [ErrClosed], the error of Prepare or that of the context;
// the peer is then told to give up.
func (m *Manager) Dial(ctx context.Context, to Destination, params Params) (*Conn, error) {
	conn, err := m.dial(ctx, to, &params)
	if err != nil {
		return nil, fmt.Errorf("connect to %v: %w", to, err)
	}
	return conn, nil
}

func (m *Manager) dial(ctx context.Context, to Destination, params *Params) (*Conn, error) {
	addr, port, err := m.address(ctx, &to)
	request, ready := m.newRequest(to, params), wire.CMReady{}
	if to.Path.MTU.Bytes() == 0 && err == nil {
		err = fmt.Errorf("the path has no valid MTU, but code %d", to.Path.MTU)
	}
	if err = cmp.Or(err, params.validate(), putPrivate(request.PrivateData[:], params.PrivateData, "REQ"),
		putPrivate(ready.PrivateData[:], params.ReadyData, "RTU")); err != nil {
		return nil, err
	}
	conn, c, err := m.exchange(ctx, requestSent, func(machine *machine) *connection { return machine.dial(addr, request, to.Path.Lifetime) })
	if err = cmp.Or(err, c.err); err != nil {
		return nil, err
	}
	conn.attrs = dialerAttrs(&c, port.Number, to.Path.Lifetime)
	err = params.prepare(conn.attrs)
	m.drive(func(machine *machine) {
		switch {
		case err != nil:
			machine.abandon(conn.c, err)
		case conn.c.state == replyReceived:
			machine.confirm(conn.c, ready)
		default:
			err = conn.c.err
		}
	})
	return conn, err
}

// exchange starts a connection, and waits until it has left its first state.
func (m *Manager) exchange(ctx context.Context, first state, start func(*machine) *connection) (conn *Conn, c connection, err error) {
	m.drive(func(machine *machine) {
		if err = cmp.Or(m.err, ctx.Err()); err == nil {
			conn = m.track(start(machine))
		}
	})
	if err != nil {
		return nil, c, err
	}
	if c, err = conn.awaitChange(ctx, first); err != nil {
		conn.abandon(err)
	}
	return conn, c, err
}

func (m *Manager) newRequest(to Destination, params *Params) wire.CMRequest {
	r, path := m.timers(), &to.Path
	r.ServiceID, r.LocalQPN, r.StartingPSN, r.SRQ, r.FlowControl = uint64(to.Service), params.QP, randomPSN(), params.SRQ, !params.SRQ
	r.ResponderResources, r.InitiatorDepth = reads(params.ResponderResources), reads(params.InitiatorDepth)
	r.RetryCount, r.RNRRetryCount = retries(params.RetryCount), retries(params.RNRRetryCount)
	r.PKey, r.MTU = path.PKey, path.MTU
	r.CMPath = wire.CMPath{
		LocalLID: path.SLID, RemoteLID: path.DLID, LocalGID: path.SGID, RemoteGID: path.DGID,
		FlowLabel: path.FlowLabel, Rate: path.Rate, TrafficClass: path.TrafficClass, HopLimit: path.HopLimit,
		SL: path.SL, SubnetLocal: path.HopLimit <= 1, AckTimeout: ackTimeout(ackDelay, path.Lifetime),
	}
	if !r.SubnetLocal {
		r.LocalLID, r.RemoteLID = mad.PermissiveLID, mad.PermissiveLID
	}
	return r
}
