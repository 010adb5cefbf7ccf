package web

import (
	"net/url"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/internal/monitor"
)

// A timeline lists what changed, the newest first. The monitor bounds it.
type timeline struct {
	// Live is false for a snapshot, which has no events. Kept says that they outlast a restart.
	Live   bool    `json:"live"`
	Kept   bool    `json:"kept"`
	Events []event `json:"events"`
}

// An event is a [monitor.Event] as the page gets it.
type event struct {
	Time     time.Time         `json:"time"`
	Kind     monitor.Kind      `json:"kind"`
	Severity analysis.Severity `json:"severity,omitzero"`
	Port     *portRef          `json:"port,omitzero"`
	Peer     *portRef          `json:"peer,omitzero"`
	Hosts    string            `json:"hosts,omitzero"`
	Detail   string            `json:"detail,omitzero"`
	Repeats  int               `json:"repeats,omitzero"`
	First    time.Time         `json:"first,omitzero"`
}

func (v *view) timeline(url.Values) (any, error) {
	t := timeline{Live: !v.state.Started.IsZero(), Kept: v.state.Kept, Events: make([]event, 0, len(v.state.Timeline))}
	for _, e := range v.state.Timeline {
		t.Events = append(t.Events, event{e.Time, e.Kind, e.Severity, v.placeRef(e.Port), v.placeRef(e.Peer), e.Hosts, e.Detail, e.Repeats, e.First})
	}
	// The events of one sweep keep their order, which has the cause before its effects.
	slices.SortStableFunc(t.Events, func(a, b event) int { return b.Time.Compare(a.Time) })
	return t, nil
}

// placeRef keeps the name that a node had at the time. It returns nil for no place.
func (v *view) placeRef(place monitor.Place) *portRef {
	if place.Node == 0 {
		return nil
	}
	n := v.byGUID[place.Node]
	return &portRef{nodeRef{GUID: place.Node.String(), Name: place.Name, Switch: place.Switch, Gone: n == nil}, place.Number}
}
