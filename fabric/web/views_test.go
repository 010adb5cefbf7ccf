package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// readDemo reads all of the demo, after pulling the cables at some ports of leaf03.
func readDemo(t *testing.T, pulled ...uint8) (s *snapshot.Snapshot) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		err := subnet.PlantDemoCounters()
		for _, number := range pulled {
			err = errors.Join(err, subnet.LinkDown("leaf03", number))
		}
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		config := collect.Config{Parts: snapshot.Counters | snapshot.Forwarding | snapshot.Registers, Interval: 10 * time.Second}
		if s, err = collect.Fabric(t.Context(), subnet.Client("mgmt01 mlx5_0"), config); err != nil {
			t.Fatal(err)
		}
	})
	return s
}

// answerOf returns what an endpoint says of s, and checks that JSON can hold it.
func answerOf[T any](t *testing.T, s *snapshot.Snapshot, name string, query url.Values) T {
	t.Helper()
	value, err := endpoints[name](newView(monitor.Still(s, analysis.Check(s, analysis.Config{Cables: true}))), query)
	if err == nil {
		_, err = json.Marshal(value)
	}
	if err != nil {
		t.Fatalf("%s?%s: %v", name, query.Encode(), err)
	}
	return value.(T)
}

// portNamed takes a port of a switch, or else returns the end port of a node.
func portNamed(t *testing.T, s *snapshot.Snapshot, name string) *snapshot.Port {
	t.Helper()
	matches, err := hosts.NewResolver(s).Resolve(name)
	if err != nil {
		t.Fatal(err)
	}
	return cmp.Or(matches[0].Port, matches[0].EndPorts()[0])
}

func queryOf(p *snapshot.Port) url.Values {
	return url.Values{"guid": {p.Node.Info.NodeGUID.String()}, "port": {fmt.Sprint(p.Number)}}
}

func (r *portRef) label() string { return fmt.Sprintf("%s/%d", r.Name, r.Port) }

func TestAFrontPanelHasEveryPort(t *testing.T) {
	s := readDemo(t)
	portNamed(t, s, "leaf02/10").Info.PhysState = wire.PhysDisabled
	silent := portNamed(t, s, "leaf02/11")
	silent.Info, silent.State = nil, 0
	got := answerOf[switchView](t, s, "switch", queryOf(silent))
	if len(got.Ports) != 64 || got.Hosts.List != "gpu[01-08],storage01" || got.Firmware.Value == nil || len(*got.Fans.Value) == 0 {
		t.Fatalf("%d ports, the hosts %v, the firmware %v and the fans %v", len(got.Ports), got.Hosts, got.Firmware, got.Fans)
	}
	for number, want := range map[int]string{1: "active", 9: "down", 10: "disabled", 11: "unread"} {
		if p := got.Ports[number-1]; p.State != want || (p.Sent.Share.Value != nil) != (want == "active") {
			t.Errorf("port %d is %s with the load %+v, want %s", number, p.State, p.Sent.Share, want)
		}
	}
	if p := got.Ports[34]; p.To.label() != "spine01/7" || p.PeerTier != 2 || p.Rate != "2x NDR" || p.Expected != "4x NDR" || p.Severity != analysis.Warning {
		t.Errorf("the slow uplink is %+v", p)
	}
}

func TestAHostHasARowForEachRail(t *testing.T) {
	s := readDemo(t, 5)
	for name, want := range map[string]string{
		"GPU01":     "0 leaf01/1, 1 leaf02/1, 2 leaf03/1, 3 leaf04/1",
		"gpu03":     "0 leaf01/3, 1 leaf02/3, 2 leaf03/3, 3 leaf04/3", // the last has a factory name
		"gpu05":     "0 leaf01/5, 1 leaf02/5, 2 lacks mlx5_2 on leaf03, 3 leaf04/5",
		"storage01": "none leaf02/32",
		portNamed(t, s, "leaf04/3").Peer.GUID.String(): "none leaf04/3",
	} {
		got := answerOf[hostView](t, s, "host", url.Values{"name": {name}})
		var rails []string
		for _, r := range got.Rails {
			switch {
			case r.Number == nil:
				rails = append(rails, "none "+r.Link.To.label())
			case r.Link == nil:
				rails = append(rails, fmt.Sprintf("%d lacks %s on %s", *r.Number, r.Device, r.Leaf.Name))
			default:
				rails = append(rails, fmt.Sprint(*r.Number, " ", r.Link.To.label()))
			}
		}
		if strings.Join(rails, ", ") != want {
			t.Errorf("%s has the rails %q, want %s", name, rails, want)
		}
		if name == "gpu05" && len(got.Findings) == 0 || name == "GPU01" && len(got.Findings) > 0 {
			t.Errorf("%s has the findings %+v", name, got.Findings)
		}
	}
}

func TestACableHasBothEnds(t *testing.T) {
	s := readDemo(t)
	p := portNamed(t, s, "leaf04/7")
	got := answerOf[cableView](t, s, "cable", queryOf(p))
	near, far := got.Ends[0], got.Ends[1]
	if near.label() != "leaf04/7" || far.label() != "gpu07 mlx5_3/1" || len(got.Findings) != 3 {
		t.Fatalf("it joins %s and %s, with the findings %+v", near.label(), far.label(), got.Findings)
	}
	if rx := near.Module.Value.Rx; slices.Min(rx.Lanes) >= *rx.Low || slices.Min(far.Module.Value.Rx.Lanes) < *rx.Low {
		t.Errorf("the light is %v here and %v there", rx.Lanes, far.Module.Value.Rx.Lanes)
	}
	if c := near.Errors.Value.Counters[0]; c.Name != "symbol_errors" || c.Growth == 0 || c.Total <= c.Growth {
		t.Errorf("the first counter is %+v", c)
	}
	if text, _ := json.Marshal(near.History); !strings.HasPrefix(string(text), `[{"time":"2000-`) {
		t.Errorf("the plot gets %s", text)
	}
	for i, end := range []*snapshot.Port{p, p.Peer} {
		bytes, _ := end.Counters.Since(*end.Earlier).Value(pm.XmitBytes)
		want := float64(bytes) * 8 / 10 / 1e9
		now, plotted := *[]load{got.Sent, got.Received}[i].Gbps.Value, *got.Ends[i].History[0].Gbps
		if want == 0 || math.Abs(now-want) > 0.1 || math.Abs(plotted-want) > 0.1 {
			t.Errorf("%v sends %v Gb/s, and %v in its plot, want %v", end, now, plotted, want)
		}
	}
}

func TestWhatHasVanishedKeepsItsView(t *testing.T) {
	before, after := readDemo(t), readDemo(t, 32)
	state := monitor.Still(after, analysis.Check(after, analysis.Config{Against: before}))
	state.Baseline = before
	value, err := newView(state).cable(queryOf(portNamed(t, before, "storage02")))
	if err != nil {
		t.Fatal(err)
	}
	if c := value.(cableView); c.From.label() != "leaf03/32" || c.Former.label() != "storage02 mlx5_0/1" || !c.Former.Gone || c.Sent.Gbps.Value != nil {
		t.Errorf("the cable is %+v", c)
	}
	if value, err = newView(state).host(url.Values{"name": {"storage02"}}); err != nil {
		t.Fatal(err)
	}
	if h := value.(hostView); len(h.Adapters) > 0 || len(h.Findings) == 0 {
		t.Errorf("the host is %+v", h)
	}
}

func TestWhatWasNotReadHasNoValue(t *testing.T) {
	s := sim.Demo().Snapshot()
	query := queryOf(portNamed(t, s, "leaf04/7"))
	query.Set("name", "gpu07")
	query.Set("hosts", "gpu01,gpu07")
	for _, name := range []string{"switch", "host", "cable", "route"} {
		text, _ := json.Marshal(answerOf[any](t, s, name, query))
		if strings.Contains(string(text), `"value"`) || !strings.Contains(string(text), `"missing"`) {
			t.Errorf("%s of a topology: %s", name, text)
		}
	}
}

func TestViewsRefuseWhatTheyCannotShow(t *testing.T) {
	s := sim.Demo().Snapshot()
	v := newView(monitor.Still(s, analysis.Report{}))
	for request, want := range map[string]string{
		"switch?" + queryOf(portNamed(t, s, "gpu01")).Encode(): "is not a switch",
		"cable?" + queryOf(portNamed(t, s, "leaf01")).Encode(): "takes no cable",
		"host?name=leaf01":             `no host "leaf01"`,
		"host?name=":                   `no host ""`,
		"route?hosts=mgmt01":           "needs two hosts",
		"route?hosts=leaf01,leaf02":    "needs two hosts",
		"route?hosts=gpu1":             "gpu01",
		"route?hosts=gpu[1-":           "malformed hostlist",
		"route?hosts=gpu[1-50001]":     "at most 50000",
		"route?hosts=gpu[1-999999999]": "too large",
	} {
		u, _ := url.Parse(request)
		if _, err := v.encode(u.Path, u.Query()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", request, err, want)
		}
	}
}
