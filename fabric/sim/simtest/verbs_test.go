package simtest_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

const twoLeaves = `
Hca 1 "manager"
Hca 1 "near"
Hca 1 "neighbour"
Hca 1 "far"

Switch 8 "leaf1"
[1] "manager"[1]
[2] "near"[1]
[3] "neighbour"[1]
[8] "spine"[1]

Switch 8 "leaf2"
[1] "far"[1]
[8] "spine"[2]

Switch 8 "spine"
`

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// An end is a QP on a host, with a region that starts with the host's name.
type end struct {
	port    mad.Port
	manager *cm.Manager
	adapter *verbs.Context
	cq      *verbs.CQ
	region  *verbs.Region
	qp      *verbs.QP
}

func newEnd(t *testing.T, subnet *simtest.Subnet, host string) end {
	service := subnet.Client(host)
	e := end{port: must(service.Port(t.Context())), manager: must(cm.NewManager(t.Context(), service, cm.Config{})), adapter: subnet.Verbs(host)}
	t.Cleanup(func() { _ = e.manager.Close() }) // its peer may be out of reach
	pd := must(e.adapter.NewPD())
	e.cq, e.region = must(e.adapter.NewCQ(2, must(e.adapter.NewChannel()))), must(pd.NewRegion(16, verbs.RemoteRead))
	e.qp = must(pd.NewQP(verbs.QPConfig{SendCQ: e.cq, RecvCQ: e.cq, MaxSend: 1, MaxRecv: 1}))
	copy(e.region.Bytes(), host)
	return e
}

// connect leaves every parameter at its default.
func connect(t *testing.T, from, to end) *cm.Conn {
	listener := must(to.manager.Listen(1))
	accepted := make(chan error)
	go func() {
		_, err := must(listener.Next(t.Context())).Accept(t.Context(), cm.Params{QP: to.qp.Number(), Prepare: to.qp.Connect})
		accepted <- err
	}()
	path := wire.PathRecord{SLID: from.port.LID, DLID: to.port.LID, SGID: from.port.GID, DGID: to.port.GID, PKey: 0xffff, MTU: wire.MTU4096}
	conn := must(from.manager.Dial(t.Context(), cm.Destination{Service: 1, Path: path}, cm.Params{QP: from.qp.Number(), Prepare: from.qp.Connect}))
	check(<-accepted)
	return conn
}

func (e end) read(t *testing.T, peer end) error {
	check(e.qp.PostRead(1, e.region, 8, 3, peer.region.Remote(0)))
	err := must(e.cq.Wait(t.Context())).Err()
	if got, want := string(e.region.Bytes()[8:11]), string(peer.region.Bytes()[:3]); err == nil && got != want {
		t.Errorf("read %q, want %q", got, want)
	}
	return err
}

func onTwoLeaves(t *testing.T, test func(*testing.T, *simtest.Subnet)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, simtest.Start(t, must(fabric.Read(strings.NewReader(twoLeaves), "two leaves"))))
	})
}

func TestReadsWorkOnADefaultConnection(t *testing.T) {
	onTwoLeaves(t, func(t *testing.T, subnet *simtest.Subnet) {
		near, far := newEnd(t, subnet, "near"), newEnd(t, subnet, "far")
		// QPs that are not package verbs's get these attributes as they are.
		if attrs := connect(t, near, far).Attrs(); attrs.RTS.InitiatorDepth != 1 || attrs.RTR.ResponderResources != 1 {
			t.Errorf("the connection settled on %+v, want one read each way", attrs)
		}
		if err := errors.Join(near.read(t, far), far.read(t, near)); err != nil {
			t.Error(err)
		}
	})
}

func TestCutLeafStopsDelivery(t *testing.T) {
	for _, test := range []struct {
		name, peer string
		mended     bool
		want       error
	}{
		{"across the cut", "far", false, verbs.StatusRetryExceeded},
		{"beside the cut", "neighbour", false, nil},
		{"after the repair", "far", true, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			onTwoLeaves(t, func(t *testing.T, subnet *simtest.Subnet) {
				near, peer := newEnd(t, subnet, "near"), newEnd(t, subnet, test.peer)
				connect(t, near, peer)
				check(near.read(t, peer))
				check(subnet.LinkDown("leaf2", 8))
				if test.mended {
					check(subnet.LinkUp("leaf2", 8))
					time.Sleep(time.Minute) // for the manager to activate the link
				}
				if err := near.read(t, peer); !errors.Is(err, test.want) {
					t.Errorf("got error %v, want %v", err, test.want)
				}
				if state := must(peer.adapter.PortState(1)); state != mad.PortActive {
					t.Errorf("the peer's own port is %v, so the route was not what decided", state)
				}
			})
		})
	}
}
