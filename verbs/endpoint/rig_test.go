package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/endpoint"
	"github.com/madstack/madstack/verbs/memory"
)

const service cm.ServiceID = 0x1234

const cabling = `
Switch 8 "leaf"
[1] "client"[1]
[2] "client"[2]
[3] "server"[1]
[4] "server"[2]
[5] "manager"[1]

Hca 2 "client"
Hca 2 "server"
Hca 1 "manager"
`

// A cluster is a simulated subnet with two hosts of two ports each.
type cluster struct {
	*sim.Fabric
	client, server host
	parts          []io.Closer
	loseRTUs       atomic.Bool
}

type host struct {
	ports  []endpoint.Port
	gids   []mad.GID
	device *countedDevice
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newCluster(ctx context.Context) *cluster {
	topology := must(fabric.Read(strings.NewReader(cabling), "cabling"))
	c := &cluster{Fabric: must(sim.Start(ctx, topology, sim.Config{SMHost: "manager"}))}
	c.parts = append(c.parts, c.Fabric)
	network := new(memory.Network)
	for name, h := range map[string]*host{"client": &c.client, "server": &c.server} {
		var ports []memory.Port
		for number := 1; number <= 2; number++ {
			guid := must(topology.Find(name)).Node.Port(number).GUID
			s := mad.NewService(lossy{must(c.Attach(guid.String())), &c.loseRTUs}, mad.Config{})
			manager := must(cm.NewManager(ctx, s, cm.Config{}))
			c.parts = append(c.parts, s, manager)
			h.ports, h.gids = append(h.ports, endpoint.Port{Service: s, CM: manager}), append(h.gids, must(s.Port(ctx)).GID)
			ports = append(ports, memory.Port{Number: uint8(number), State: func() mad.Port {
				state, _ := s.Port(context.Background()) // a port that cannot be read is not active
				return state
			}})
		}
		h.device = &countedDevice{Device: network.NewDevice(ports...)}
		device := must(verbs.Open(h.device))
		h.ports[0].Verbs, h.ports[1].Verbs = device, device
		c.parts = append(c.parts, device)
	}
	return c
}

// Close fails if a MAD was leaked.
func (c *cluster) Close() (err error) {
	for _, part := range slices.Backward(c.parts) {
		err = errors.Join(err, part.Close())
	}
	return err
}

func (c *cluster) target() endpoint.Target {
	return endpoint.Target{Service: service, From: c.client.ports, To: c.server.gids}
}

// A rig is a cluster with a listener, in a test that fails if anything is leaked.
type rig struct {
	*cluster
	t        *testing.T
	listener *endpoint.Listener
}

func onRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t.Context())
		r := &rig{c, t, must(endpoint.Listen(service, c.server.ports...))}
		t.Cleanup(func() {
			// Before the contexts close, which would free what the endpoints left.
			for _, h := range []host{c.client, c.server} {
				if left := h.device.live.Load(); left != 0 {
					t.Errorf("%v verbs objects are left", left)
				}
			}
			if err := errors.Join(r.listener.Close(), c.Close()); err != nil {
				t.Error(err)
			}
		})
		test(t, r)
	})
}

func (r *rig) endpoint(config endpoint.Config) *endpoint.Endpoint {
	e := must(endpoint.New(config))
	r.t.Cleanup(func() {
		if err := e.Close(); err != nil {
			r.t.Error(err)
		}
	})
	return e
}

func (r *rig) connect(client, server *endpoint.Endpoint, target endpoint.Target) {
	accepted := make(chan error, 1)
	go func() { accepted <- server.Accept(r.t.Context(), r.listener) }()
	check(client.Dial(r.t.Context(), target))
	check(<-accepted)
}

func (r *rig) pair(config endpoint.Config) (client, server *endpoint.Endpoint) {
	client, server = r.endpoint(config), r.endpoint(config)
	r.connect(client, server, r.target())
	return client, server
}

// exchange checks that a message crosses each way.
func (r *rig) exchange(a, b *endpoint.Endpoint) {
	r.t.Helper()
	for i, direction := range [][2]*endpoint.Endpoint{{a, b}, {b, a}} {
		want := fmt.Sprint("direction ", i)
		check(direction[0].Send(r.t.Context(), []byte(want)))
		if got, err := direction[1].Receive(r.t.Context()); string(got) != want || err != nil {
			r.t.Fatalf("received %q, %v; want %q", got, err, want)
		}
	}
}

func wantRefusal(t *testing.T, err error, state endpoint.State, advice string) {
	t.Helper()
	if refusal, ok := errors.AsType[*endpoint.StateError](err); !ok || refusal.State != state || !strings.Contains(err.Error(), advice) {
		t.Errorf("got %v; want a refusal for being %v that says %q", err, state, advice)
	}
}

// A countedDevice counts channels and PDs. Every other object holds one of those open.
type countedDevice struct {
	verbs.Device
	live atomic.Int64
}

func (d *countedDevice) count(change int64, err error) error {
	if err == nil {
		d.live.Add(change)
	}
	return err
}

func (d *countedDevice) CreateChannel() (verbs.ChannelHandle, error) {
	h, err := d.Device.CreateChannel()
	return h, d.count(1, err)
}

func (d *countedDevice) CreatePD() (verbs.PDHandle, error) {
	h, err := d.Device.CreatePD()
	return h, d.count(1, err)
}

func (d *countedDevice) DestroyChannel(h verbs.ChannelHandle) error {
	return d.count(-1, d.Device.DestroyChannel(h))
}

func (d *countedDevice) DestroyPD(h verbs.PDHandle) error { return d.count(-1, d.Device.DestroyPD(h)) }

// lossy drops the CM's RTUs while told to.
type lossy struct {
	mad.Transport
	on *atomic.Bool
}

func (l lossy) Send(packets []mad.Packet) (int, error) {
	for i, p := range packets {
		if h := must(mad.ParseHeader(p.Data)); l.on.Load() && h.Class == mad.ClassCM && h.Attr == wire.AttrCMReady {
			continue
		}
		if _, err := l.Transport.Send(packets[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}
