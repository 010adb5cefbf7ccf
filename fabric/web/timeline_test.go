package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/internal/monitor"
)

func TestTheTimelineLinksOnlyToNodesThatAreThere(t *testing.T) {
	s := sim.Demo().Snapshot()
	state := monitor.Still(s, analysis.Report{})
	state.Started, state.Timeline = time.Unix(1, 0), []monitor.Event{
		{Kind: monitor.Started},
		{Time: time.Unix(2, 0), Kind: "missing_host", Port: monitor.Place{Node: 7, Number: 1}, Peer: monitor.Place{Node: s.Nodes[0].Info.NodeGUID, Name: "old name"}},
	}
	answer, err := newView(state).timeline(url.Values{})
	if err != nil {
		t.Fatal(err)
	}
	got := answer.(timeline)
	if !got.Live || len(got.Events) != 2 || got.Events[1].Kind != monitor.Started || got.Events[1].Port != nil {
		t.Fatalf("the timeline is %+v, want the newest event first", got)
	}
	if e := got.Events[0]; !e.Port.Gone || e.Peer.Gone || e.Peer.Name != "old name" {
		t.Errorf("the ends are %+v and %+v", e.Port, e.Peer)
	}
}
