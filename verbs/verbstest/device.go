package verbstest

import (
	"context"
	"errors"
	"syscall"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

// raw is one object of each kind, made behind the Context's back.
type raw struct {
	channel verbs.ChannelHandle
	cq      verbs.CQHandle
	pd      verbs.PDHandle
	region  verbs.RegionInfo
	qp      verbs.QPHandle
}

func (b *bench) newRaw() (r raw) {
	d := b.rig.Device
	b.ok(b.channel.Close()) // so that nothing else calls the device
	var err error
	r.channel, err = d.CreateChannel()
	b.ok(err)
	r.cq, err = d.CreateCQ(depth, r.channel)
	b.ok(err)
	r.pd, err = d.CreatePD()
	b.ok(err)
	r.region, err = d.CreateRegion(r.pd, 1, 0)
	b.ok(err)
	r.qp, _, err = d.CreateQP(r.pd, r.cq, r.cq, 1, 1)
	b.ok(err)
	b.Cleanup(func() {
		b.ok(errors.Join(d.DestroyQP(r.qp), d.DestroyRegion(r.region.Handle), d.DestroyCQ(r.cq), d.DestroyPD(r.pd), d.DestroyChannel(r.channel)))
	})
	return r
}

func deviceIsBusy(b *bench) {
	d, r := b.rig.Device, b.newRaw()
	b.is(d.DestroyCQ(r.cq), syscall.EBUSY)
	b.is(d.DestroyPD(r.pd), syscall.EBUSY)
	b.is(d.DestroyChannel(r.channel), syscall.EBUSY)
	b.is(d.ModifyQP(r.qp, verbs.StateRTS, b.towards(2)), syscall.EINVAL)
}

func deviceEvents(b *bench) {
	d, r := b.rig.Device, b.newRaw()
	_, err := d.GetEvent(r.channel)
	b.is(err, syscall.EAGAIN)
	b.ok(d.ModifyQP(r.qp, verbs.StateInit, b.towards(2)))
	b.ok(d.PostRecv(r.qp, verbs.Work{ID: 7, Region: r.region.Handle, Length: 1}))
	b.ok(d.ArmCQ(r.cq))
	b.ok(d.ModifyQP(r.qp, verbs.StateError, cm.QPAttrs{}))

	var cq verbs.CQHandle
	for errors.Is(err, syscall.EAGAIN) {
		b.ok(d.WaitEvent(b.limit, r.channel))
		b.ok(d.WaitEvent(b.limit, r.channel)) // the first consumed nothing
		cq, err = d.GetEvent(r.channel)
	}
	b.ok(err)
	b.ok(d.AckEvent(cq))
	equal(b, cq, r.cq)
	got, _, err := d.PollCQ(r.cq)
	b.ok(err)
	equal(b, got.ID, 7)
	equal(b, got.Status, verbs.StatusFlushed)

	ctx, cancel := context.WithTimeout(b.limit, moment)
	defer cancel()
	for err == nil && b.limit.Err() == nil {
		err = d.WaitEvent(ctx, r.channel)
	}
	b.is(err, context.DeadlineExceeded)
}
