package metrics_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/metrics"
	"github.com/madstack/madstack/qp1/pm"
)

func readAll(t *testing.T, service *mad.Service) *snapshot.Snapshot {
	t.Helper()
	s, err := collect.Fabric(t.Context(), service, collect.Config{Parts: snapshot.Managers | snapshot.Counters})
	must(t, err)
	return s
}

func TestMastersAreCountedWithoutTheSA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweep(t, newExporter(t, simtest.New(t, sim.Demo()).Client(""))).want(t, 0, "sm_masters")

		subnet := simtest.Start(t, sim.Demo())
		rival := subnet.Client("gpu03 mlx5_0")
		answers, err := rival.Handle(mad.Route{Class: mad.ClassSubnDirected, Version: 1, Methods: mad.Methods(mad.Get)},
			func(w mad.Responder, _ mad.Request) error {
				return wire.Reply(w, wire.SMInfo{GUID: 1<<64 - 1, SMKey: 7, State: wire.SMMaster})
			})
		must(t, err)
		defer answers.Close()
		advert, err := rival.AdvertiseSM()
		must(t, err)
		defer advert.Close()
		p := sweep(t, newExporter(t, subnet.Client("")))
		p.want(t, 2, "sm_masters")
		if got := p.values("sm_master"); !slices.Equal(got, []float64{1, 1}) {
			t.Errorf("sm_master is %v, want 1 twice", got)
		}
	})
}

func TestALinkThatBothEndsHoldBackIsNotSlow(t *testing.T) {
	s := readAll(t, simtest.Start(t, sim.Demo()).Client(""))
	for _, end := range []*snapshot.Port{s.Origin, s.Origin.Peer} {
		end.Info.LinkWidthEnabled, end.Info.LinkWidthActive = wire.Width1x, wire.Width1x
		end.Interpret()
	}
	p, pinned := scrape(t, metrics.ExporterConfig{}.SnapshotHandler(s)), "name="+s.Origin.Node.Name()
	p.want(t, 0, "link_slow", pinned)
	p.want(t, 12.5e9, "link_rate_bytes_per_second", pinned)
	p.want(t, 50e9, "link_supported_rate_bytes_per_second", pinned)
	p.want(t, 1, "link_slow", "name=gpu06 mlx5_2")
}

func TestASnapshotIsServedAsTheFabricWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		must(t, subnet.SetCounter("gpu01 mlx5_0", 1, pm.SymbolErrors, 17))
		service := subnet.Client("")
		live, s := sweep(t, newExporter(t, service)), readAll(t, service)
		time.Sleep(time.Minute)
		saved := scrape(t, metrics.ExporterConfig{Fabric: "test"}.SnapshotHandler(s))
		saved.want(t, 60, "sweep_age_seconds")
		saved.want(t, 17, "port_symbol_errors_total", "name=gpu01 mlx5_0")
		saved.want(t, 17, "cable_errors_total", saved.cableTo(t, "gpu01 mlx5_0")...)
		saved.want(t, 1, "finding", "problem=link_errors", "name=gpu01 mlx5_0")
		saved.want(t, 0, "findings_complete") // it has no P_Keys
		ofFabric := func(p page) (samples []string) {
			for _, sample := range p {
				for _, prefix := range []string{"madstack_link_", "madstack_port_", "madstack_sm_", "madstack_cable_info", "madstack_node_"} {
					if strings.HasPrefix(string(sample.Metric["__name__"]), prefix) {
						samples = append(samples, sample.String())
					}
				}
			}
			slices.Sort(samples)
			return samples
		}
		if !slices.Equal(ofFabric(live), ofFabric(saved)) || saved.values("sa_up") != nil {
			t.Error("the file's series differ from the fabric's, or tell of an SA")
		}
	})
}
