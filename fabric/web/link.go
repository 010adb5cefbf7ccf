package web

import (
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/traffic"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A reading is a value, or the reason why there is none. So what was not read cannot pass for zero.
type reading[T any] struct {
	Value   *T     `json:"value,omitzero"`
	Missing string `json:"missing,omitzero"`
}

func readingOf[T any](value T, err error) reading[T] {
	if err != nil {
		return reading[T]{Missing: err.Error()}
	}
	return reading[T]{Value: &value}
}

// earlier returns when a part of the snapshot was read, or zero unless that was in an earlier sweep.
func (v *view) earlier(read time.Time) time.Time {
	if read.Before(v.snapshot.Start) {
		return read
	}
	return time.Time{}
}

// A load is what a port sends.
type load struct {
	Gbps  reading[float64] `json:"gbps"`
	Share reading[float64] `json:"share"`
	Wait  reading[float64] `json:"wait"`
}

// loadOf takes nil for a port that is not known. What a port sent before it lost its link is no load.
func loadOf(p *snapshot.Port) load {
	if p == nil || !p.HasLink() {
		p = new(snapshot.Port)
	}
	l := traffic.Load{Port: p}
	return load{readingOf(l.Gbps()), readingOf(l.Share()), readingOf(l.Wait())}
}

// A link is a port and its cable, in brief.
type link struct {
	From  *portRef `json:"from"`
	To    *portRef `json:"to,omitzero"`
	State string   `json:"state"`
	Rate  string   `json:"rate,omitzero"`
	// Expected is the rate at which it should run, if it is slower.
	Expected string            `json:"expected,omitzero"`
	Severity analysis.Severity `json:"severity,omitzero"`
	Sent     load              `json:"sent"`
	Received load              `json:"received"`
}

func (v *view) link(p *snapshot.Port) link {
	l := link{
		From: v.portRef(p), To: v.portRef(p.Peer), State: v.linkState(p), Rate: rateName(p.Rate),
		Severity: v.worst(v.byPort[p]), Sent: loadOf(p), Received: loadOf(p.Peer),
	}
	if expected, slow := analysis.ExpectedRate(p); slow {
		l.Expected = rateName(expected)
	}
	return l
}

// linkState tells a port that is down from one of which nothing is known.
func (v *view) linkState(p *snapshot.Port) string {
	switch {
	case p.State == mad.PortActive:
		return "active"
	case p.State == mad.PortDown && p.Info != nil && p.Info.PhysState == wire.PhysDisabled:
		return "disabled"
	case p.State == mad.PortDown:
		return "down"
	case p.State != 0:
		return "inactive"
	case p.Peer != nil:
		return "cabled"
	case v.snapshot.Source == snapshot.FromFile:
		return "uncabled"
	}
	return "unread"
}

// rateName returns "" for a rate that is not known.
func rateName(rate wire.LinkRate) string {
	if rate == (wire.LinkRate{}) {
		return ""
	}
	return rate.String()
}

// findingsOn returns the places of the findings that are at some ports or touch some hosts, the gravest first.
func (v *view) findingsOn(ports []*snapshot.Port, hostNames ...string) (places []int) {
	for _, p := range ports {
		places = append(places, v.byPort[p]...)
	}
	for _, name := range hostNames {
		places = append(places, v.byHost[name]...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}
