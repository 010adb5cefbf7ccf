//go:build interop && ibverbs

package connect

import (
	"encoding/binary"
	"testing"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/ibverbs"
)

// An advert is rping's only message. It offers a buffer for RDMA.
type advert struct {
	Address   uint64
	Key, Size uint32
}

const (
	advertSize = 16
	depth      = 32
)

// A peer is an application's own QP, with all that it needs.
type peer struct {
	adapter         *verbs.Context
	pd              *verbs.PD
	sends, receives *verbs.CQ
	in, out         *verbs.Region // each has room for depth adverts
	qp              *verbs.QP
}

func openDevice(t *testing.T) verbs.Device {
	t.Helper()
	opened, err := ibverbs.Open(device)
	must(t, err)
	return opened
}

func newPeer(t *testing.T) *peer {
	t.Helper()
	p := newPeerOn(t, openDevice(t))
	t.Cleanup(func() { must(t, p.adapter.Close()) })
	return p
}

// newPeerOn leaves it to the caller to close the peer's adapter.
func newPeerOn(t *testing.T, device verbs.Device) *peer {
	t.Helper()
	adapter, err := verbs.Open(device)
	must(t, err)
	channel, err := adapter.NewChannel()
	must(t, err)
	p := &peer{adapter: adapter}
	p.pd, err = adapter.NewPD()
	must(t, err)
	for _, cq := range []**verbs.CQ{&p.sends, &p.receives} {
		*cq, err = adapter.NewCQ(depth, channel)
		must(t, err)
	}
	for _, region := range []**verbs.Region{&p.in, &p.out} {
		*region, err = p.pd.NewRegion(depth * advertSize)
		must(t, err)
	}
	p.qp, err = p.pd.NewQP(verbs.QPConfig{SendCQ: p.sends, RecvCQ: p.receives, MaxSend: depth, MaxRecv: depth})
	must(t, err)
	return p
}

// params connect the QP, with a receive waiting for the first advert.
func (p *peer) params() cm.Params {
	return cm.Params{QP: p.qp.Number(), Prepare: func(attrs cm.QPAttrs) error {
		if err := p.qp.Connect(attrs); err != nil {
			return err
		}
		return p.qp.PostRecv(0, p.in, 0, advertSize)
	}}
}

func (p *peer) send(t *testing.T, a advert) {
	t.Helper()
	_, err := binary.Encode(p.out.Bytes(), binary.BigEndian, a)
	must(t, err)
	must(t, p.qp.PostSend(0, p.out, 0, advertSize))
	succeed(t, p.sends)
}

func (p *peer) receive(t *testing.T) (a advert) {
	t.Helper()
	length := succeed(t, p.receives).Length
	_, err := binary.Decode(p.in.Bytes()[:length], binary.BigEndian, &a)
	must(t, err)
	must(t, p.qp.PostRecv(0, p.in, 0, advertSize))
	return a
}

// expose returns a buffer that the other side may read and write.
func (p *peer) expose(t *testing.T) ([]byte, advert) {
	t.Helper()
	region, err := p.pd.NewRegion(pingSize, verbs.RemoteRead, verbs.RemoteWrite)
	must(t, err)
	return region.Bytes(), advert{region.Address(), region.RemoteKey(), pingSize}
}

func succeed(t *testing.T, cq *verbs.CQ) verbs.Completion {
	t.Helper()
	completion, err := cq.Wait(patient(t))
	must(t, err)
	must(t, completion.Err())
	return completion
}
