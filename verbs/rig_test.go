package verbs_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/memory"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func newDevice(network *memory.Network, lid mad.LID) verbs.Device {
	return network.NewDevice(memory.Port{Number: 1, State: func() mad.Port { return mad.Port{State: mad.PortActive, LID: lid} }})
}

func towards(lid mad.LID, peer *verbs.QP) cm.QPAttrs {
	return cm.QPAttrs{
		Init: cm.InitAttrs{Port: 1},
		RTR:  cm.RTRAttrs{Peer: mad.Addr{LID: lid, QP: peer.Number()}, MTU: wire.MTU4096},
		RTS:  cm.RTSAttrs{AckTimeout: 14, RetryCount: 7, RNRRetryCount: 7},
	}
}

// A host has one object of each kind.
type host struct {
	context *verbs.Context
	channel *verbs.Channel
	cq      *verbs.CQ
	pd      *verbs.PD
	region  *verbs.Region
	qp      *verbs.QP
}

func newHost(device verbs.Device) (h host) {
	h.context = must(verbs.Open(device))
	h.channel = must(h.context.NewChannel())
	h.cq = must(h.context.NewCQ(8, h.channel))
	h.pd = must(h.context.NewPD())
	h.region = must(h.pd.NewRegion(64))
	h.qp = must(h.pd.NewQP(verbs.QPConfig{SendCQ: h.cq, RecvCQ: h.cq, MaxSend: 8, MaxRecv: 8}))
	return h
}

// A rig is a receiver whose device has a hook, and a sender to it.
type rig struct {
	host
	device *hooked
	sender host
}

func newRig(t testing.TB) rig {
	var network memory.Network
	device := &hooked{Device: newDevice(&network, 1)}
	r := rig{newHost(device), device, newHost(newDevice(&network, 2))}
	check(r.qp.Connect(towards(2, r.sender.qp)))
	check(r.sender.qp.Connect(towards(1, r.qp)))
	t.Cleanup(func() {
		if err := errors.Join(r.context.Close(), r.sender.context.Close()); err != nil {
			t.Error(err)
		}
	})
	return r
}

// arrive completes the receiver's oldest receive before it returns.
func (r rig) arrive() {
	check(r.sender.qp.PostSend(0, r.sender.region, 0, 1))
	check(must(r.sender.cq.Wait(context.Background())).Err())
}

// hooked calls a hook at the steps of waiting and of teardown. The hook may
// change the world, or make the step fail.
type hooked struct {
	verbs.Device
	mu   sync.Mutex
	hook func(step string) error
}

func (h *hooked) set(hook func(step string) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hook = hook
}

func (h *hooked) at(step string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.hook == nil {
		return nil
	}
	return h.hook(step)
}

func (h *hooked) before(step string, call func() error) error {
	if err := h.at(step); err != nil {
		return err
	}
	return call()
}

func (h *hooked) PollCQ(cq verbs.CQHandle) (verbs.Completion, bool, error) {
	if err := h.at("poll"); err != nil {
		return verbs.Completion{}, false, err
	}
	return h.Device.PollCQ(cq)
}

func (h *hooked) GetEvent(channel verbs.ChannelHandle) (verbs.CQHandle, error) {
	if err := h.at("get"); err != nil {
		return 0, err
	}
	return h.Device.GetEvent(channel)
}

func (h *hooked) ArmCQ(cq verbs.CQHandle) error {
	return h.before("arm", func() error { return h.Device.ArmCQ(cq) })
}

func (h *hooked) AckEvent(cq verbs.CQHandle) error {
	return h.before("ack", func() error { return h.Device.AckEvent(cq) })
}

func (h *hooked) ModifyQP(qp verbs.QPHandle, to verbs.State, attrs cm.QPAttrs) error {
	return h.before("modify", func() error { return h.Device.ModifyQP(qp, to, attrs) })
}

func (h *hooked) DestroyQP(qp verbs.QPHandle) error {
	return h.before("destroy QP", func() error { return h.Device.DestroyQP(qp) })
}

func (h *hooked) DestroyCQ(cq verbs.CQHandle) error {
	return h.before("destroy CQ", func() error { return h.Device.DestroyCQ(cq) })
}

func (h *hooked) DestroyChannel(channel verbs.ChannelHandle) error {
	return h.before("destroy channel", func() error { return h.Device.DestroyChannel(channel) })
}

func (h *hooked) Close() error { return errors.Join(h.at("close"), h.Device.Close()) }
