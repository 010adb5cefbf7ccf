package metrics_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/metrics"
	"github.com/madstack/madstack/qp1/pm"
)

// cableTo returns the labels of the one cable whose second end is the named node.
func (p page) cableTo(t *testing.T, name string) []string {
	t.Helper()
	p.want(t, 1, "cable_info", "peer_name="+name)
	for _, sample := range p {
		if m := sample.Metric; m["__name__"] == "madstack_cable_info" && string(m["peer_name"]) == name {
			return []string{"guid=" + string(m["guid"]), "port=" + string(m["port"])}
		}
	}
	t.FailNow()
	return nil
}

func TestBothSetsHaveEachCableOnce(t *testing.T) {
	topology := sim.Demo()
	service := simtest.Start(t, topology).Client("")
	cables := 0
	for range topology.Links() {
		cables++
	}
	for _, lean := range []bool{false, true} {
		p := sweep(t, newExporterWith(t, service, metrics.ExporterConfig{Lean: lean}))
		for name, want := range map[string]int{
			"cable_info": cables, "cable_state": cables, "cable_errors_total": cables, "cable_slow": 2,
			"port_xmit_bytes_total": 2 * cables, "node_info": len(topology.Nodes),
		} {
			if got := len(p.values(name)); got != want {
				t.Errorf("lean %v: %s has %d series, want %d", lean, name, got, want)
			}
		}
		slow := p.cableTo(t, "gpu06 mlx5_2")
		p.want(t, 1, "cable_slow", slow...)
		p.want(t, 25e9, "cable_rate_bytes_per_second", slow...)
		p.want(t, 1, "cable_info", append(slow, "host=gpu06")...)
		p.want(t, 1, "node_info", slow[0], "type=switch", "tier=1", "host=")
		p.want(t, 1, "node_info", "name=gpu06 mlx5_2", "type=adapter", "tier=0", "host=gpu06")
		if named := p.values("port_xmit_bytes_total", "name=") == nil; named == lean {
			t.Errorf("lean %v: ports have names: %v", lean, named)
		}
	}
}

func TestACablesCountersRiseOnlyWithErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host, leaf, port = "gpu02 mlx5_0", "leaf01", 2
		subnet := simtest.Start(t, sim.Demo())
		e := newExporterWith(t, subnet.Client(""), metrics.ExporterConfig{Lean: true})
		must(t, subnet.SetCounter(host, 1, pm.SymbolErrors, 900))
		p := sweep(t, e)
		cable := p.cableTo(t, host)
		p.want(t, 0, "cable_errors_total", cable...) // increase() needs a sample before the first rise
		p.want(t, 0, "cable_downed_total", cable...)
		p.want(t, 0, "cable_discards_total", cable...)

		for _, step := range []struct {
			name   string
			do     func() error
			errors float64
		}{
			{"one end counts", func() error { return subnet.SetCounter(host, 1, pm.SymbolErrors, 901) }, 1},
			{"the other counts", func() error { return subnet.SetCounter(leaf, port, pm.RcvErrors, 2) }, 3},
			{"an end is silent", func() error { return subnet.Silence(host, true) }, 3},
			{"it counts unseen", func() error { return subnet.SetCounter(host, 1, pm.SymbolErrors, 905) }, 3},
			{"it answers again", func() error { return subnet.Silence(host, false) }, 7},
			{"a reset", func() error { return subnet.SetCounter(host, 1, pm.SymbolErrors, 0) }, 7},
			{"a reset and an error", func() error { return subnet.SetCounter(leaf, port, pm.RcvErrors, 1) }, 8},
			{"discards", func() error { return subnet.SetCounter(leaf, port, pm.XmitDiscards, 40) }, 8},
			{"the link goes down", func() error { return subnet.LinkDown(host, 1) }, 8},
			{"it comes back", func() error { return subnet.LinkUp(host, 1) }, 8},
		} {
			t.Log(step.name)
			must(t, step.do())
			time.Sleep(time.Minute)
			p = sweep(t, e)
			p.want(t, step.errors, "cable_errors_total", cable...)
		}
		p.want(t, 1, "cable_downed_total", cable...)
		p.want(t, 40, "cable_discards_total", cable...)
	})
}

func TestAVanishedLinkOutlivesARestart(t *testing.T) {
	const host = "gpu02 mlx5_1"
	for _, keeper := range []string{"Against", "StateDir"} {
		t.Run(keeper, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				subnet := simtest.Start(t, sim.Demo())
				service := subnet.Client("")
				config := metrics.ExporterConfig{StateDir: t.TempDir()}
				if keeper == "Against" {
					config = metrics.ExporterConfig{Against: readAll(t, service)}
				}
				e := newExporterWith(t, service, config)
				cable := sweep(t, e).cableTo(t, host)
				must(t, e.Close())
				must(t, subnet.LinkDown(host, 1))
				sweep(t, newExporter(t, service)).wantNo(t, "cable_state", cable...)

				config.ForgetAfter = time.Second
				e = newExporterWith(t, service, config)
				for range 2 {
					time.Sleep(time.Minute)
					p := sweep(t, e)
					p.want(t, 1, "cable_state", cable...)
					p.want(t, 1, "cable_info", append(cable, "peer_name="+host, "host=gpu02")...)
					p.want(t, 0, "link_up", "name="+host)
					p.want(t, 1, "findings_by_problem", "problem=missing_cable")
				}
				must(t, subnet.LinkUp(host, 1))
				time.Sleep(time.Minute)
				p := sweep(t, e)
				p.want(t, 4, "cable_state", cable...)
				p.want(t, 0, "findings", "severity=error")
			})
		})
	}
}

func TestTheStateDirectoryIsHeldAndItsDamageShows(t *testing.T) {
	service := simtest.Start(t, sim.Demo()).Client("")
	config := metrics.ExporterConfig{StateDir: t.TempDir()}
	e := newExporterWith(t, service, config)
	p := sweep(t, e)
	p.want(t, 1, "state_saved")
	p.want(t, 1, "findings_complete")
	if _, err := metrics.NewExporter(t.Context(), service, config); err == nil {
		t.Error("two exporters share a state directory")
	}
	must(t, e.Close())
	must(t, os.WriteFile(filepath.Join(config.StateDir, "baseline.snap"), []byte("torn"), 0o600))
	sweep(t, newExporterWith(t, service, config)).want(t, 0, "findings_complete")

	config.StateDir = t.TempDir()
	e = newExporterWith(t, service, config)
	must(t, os.RemoveAll(config.StateDir))
	sweep(t, e).want(t, 0, "state_saved")
}

// The limits are 150,000 samples and 25 MB for Selene's 12,852 cables and 5,007 nodes.
func TestTheLeanSetStaysSmallOnAWornFabric(t *testing.T) {
	topology, err := fabric.FatTree(12, 12)
	must(t, err)
	s := readAll(t, simtest.Start(t, topology).Client(""))
	cables := 0
	for a, b := range s.Links() {
		cables++
		for _, p := range []*snapshot.Port{a, b} {
			p.Info.LinkWidthActive = wire.Width1x
			p.Interpret()
			for _, counter := range pm.AllCounters() {
				p.Counters.Set(counter, math.MaxUint64, true)
			}
		}
	}
	handler := metrics.ExporterConfig{Fabric: "0x0c42a10300255562", Lean: true}.SnapshotHandler(s)
	p := scrape(t, handler)
	p.want(t, float64(2*cables), "findings_by_problem", "problem=link_errors")
	p.want(t, float64(2*cables*8), "saturated_counters")
	for series, want := range map[string]int{"finding problem=link_errors": 100, "finding problem=slow_link": 100, "port_saturated": 500, "cable_slow": cables} {
		if words := strings.Fields(series); len(p.values(words[0], words[1:]...)) != want {
			t.Errorf("%s has %d series, want %d", series, len(p.values(words[0], words[1:]...)), want)
		}
	}
	const perCable, fixed = 11, 750
	if limit := perCable*cables + len(s.Nodes) + fixed; len(p) > limit {
		t.Errorf("%d samples, want at most %d", len(p), limit)
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if got, limit := w.Body.Len()/len(p), 25_000_000/150_000; got > limit {
		t.Errorf("a sample takes %d bytes, want at most %d", got, limit)
	}
}
