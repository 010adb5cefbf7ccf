//go:build interop && ibverbs

package main

import (
	"net/netip"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/ibverbs"
)

// An end is one process's QP, with the one buffer that all its messages use.
type end struct {
	adapter *verbs.Context
	cq      *verbs.CQ
	region  *verbs.Region
	qp      *verbs.QP
}

// An address is what the two ends tell each other.
type address struct {
	QP     mad.QPN
	Buffer verbs.Remote
}

func newEnd() *end {
	adapter := must(verbs.Open(must(ibverbs.Open("rxe0"))))
	cq, pd := must(adapter.NewCQ(sendDepth+recvDepth, must(adapter.NewChannel()))), must(adapter.NewPD())
	qp := must(pd.NewQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq, MaxSend: sendDepth, MaxRecv: recvDepth}))
	return &end{adapter, cq, must(pd.NewRegion(size, verbs.RemoteWrite)), qp}
}

func (e *end) address() address { return address{e.qp.Number(), e.region.Remote(0)} }

func (e *end) connect(peer address) {
	self := mad.GRH{GID: netip.MustParseAddr("192.0.2.1").As16(), LocalIndex: 1, HopLimit: 64}
	check(e.qp.Connect(cm.QPAttrs{
		Init: cm.InitAttrs{Port: 1},
		RTR:  cm.RTRAttrs{Peer: mad.Addr{QP: peer.QP, GRH: self}, MTU: wire.MTU1024},
		RTS:  cm.RTSAttrs{AckTimeout: 18, RetryCount: 7, RNRRetryCount: 7},
	}))
}
