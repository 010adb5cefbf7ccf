package qp1

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// maxResends ends a call to an agent that stays busy, or redirects in a circle.
	maxResends = 10
	firstPause = 20 * time.Millisecond
	maxPause   = 2 * time.Second
)

type resender struct{ client *Client }

func (r resender) Resend(response []byte, to mad.Addr, resent int) (mad.Addr, time.Duration, bool) {
	h, err := mad.ParseHeader(response)
	switch {
	case err != nil || resent >= maxResends:
	case h.Status&mad.StatusBusy != 0:
		// The jitter keeps the clients that were refused together from returning together.
		pause := min(firstPause<<resent, maxPause)
		return to, pause/2 + rand.N(pause/2), true
	case h.Status == mad.StatusRedirect:
		next, ok := r.redirect(response[h.Class.DataOffset():], to)
		return next, 0, ok
	}
	return to, 0, false
}

// redirect returns the address in a ClassPortInfo, unless we cannot send there or already did.
func (r resender) redirect(data []byte, to mad.Addr) (mad.Addr, bool) {
	var info wire.ClassPortInfo
	if info.Decode(data) != nil || info.RedirectQKey != 0 && info.RedirectQKey != wellknown.QKey {
		return to, false
	}
	next := to
	next.SL, next.QP = info.RedirectSL, cmp.Or(info.RedirectQP, to.QP)
	switch {
	case info.RedirectLID != 0 && info.RedirectLID != to.LID && info.RedirectGID.IsZero() && to.GRH.GID.GUID() != wellknown.SAGUID:
		// Our GRH names the first port, so the second would drop the packet.
		if r.client.Port().NeedsGRH {
			return to, false
		}
		next.LID, next.GRH = info.RedirectLID, mad.GRH{}
	case info.RedirectLID != 0:
		next.LID = info.RedirectLID
	case !info.RedirectGID.IsZero() && to.GRH.GID.IsZero():
		return to, false // only the SA could say which LID leads there
	}
	if !info.RedirectGID.IsZero() {
		next.GRH = mad.GRH{
			GID: info.RedirectGID, LocalIndex: to.GRH.LocalIndex, HopLimit: defaultHopLimit,
			TrafficClass: info.RedirectTrafficClass, FlowLabel: info.RedirectFlowLabel,
		}
	}
	if info.RedirectPKey.Partition() != 0 {
		index, ok := r.client.Port().PKeyIndex(info.RedirectPKey)
		if !ok {
			return to, false
		}
		next.PKeyIndex = index
	}
	return next, next != to
}
