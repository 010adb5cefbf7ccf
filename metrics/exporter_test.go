package metrics_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/metrics"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newExporter(t testing.TB, service *mad.Service) *metrics.Exporter {
	t.Helper()
	return newExporterWith(t, service, metrics.ExporterConfig{Fabric: "test"})
}

func newExporterWith(t testing.TB, service *mad.Service, config metrics.ExporterConfig) *metrics.Exporter {
	t.Helper()
	e, err := metrics.NewExporter(t.Context(), service, config)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// A page is a scrape, as Prometheus's parser reads it.
type page model.Vector

func scrape(t *testing.T, handler http.Handler) (p page) {
	t.Helper()
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(w.Body)
	must(t, err)
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		must(t, err)
		p = append(p, samples...)
	}
	seen := map[model.Fingerprint]bool{}
	for _, sample := range p {
		id := sample.Metric.Fingerprint()
		if seen[id] {
			t.Fatalf("%v is repeated", sample)
		}
		seen[id] = true
	}
	return p
}

func sweep(t *testing.T, e *metrics.Exporter) page {
	t.Helper()
	must(t, e.Sweep(t.Context()))
	return scrape(t, e)
}

// values returns the samples of a metric that have every label, given as name=value.
func (p page) values(name string, labels ...string) (values []float64) {
	for _, sample := range p {
		matches := string(sample.Metric[model.MetricNameLabel]) == "madstack_"+name
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			matches = matches && string(sample.Metric[model.LabelName(key)]) == value
		}
		if matches {
			values = append(values, float64(sample.Value))
		}
	}
	return values
}

func (p page) want(t *testing.T, want float64, name string, labels ...string) {
	t.Helper()
	if got := p.values(name, labels...); len(got) != 1 || got[0] != want {
		t.Errorf("%s%q is %v, want %v", name, labels, got, want)
	}
}

func (p page) wantNo(t *testing.T, name string, labels ...string) {
	t.Helper()
	if got := p.values(name, labels...); got != nil {
		t.Errorf("%s%q is %v, want no such series", name, labels, got)
	}
}

func TestEveryLinkEndIsExportedWhateverItsName(t *testing.T) {
	topology := sim.Demo()
	for _, n := range topology.Nodes {
		if strings.HasPrefix(n.Description, "gpu") {
			n.Description = "a\"} 1\n\\\xff\x1b\u202e"
		}
	}
	p := sweep(t, newExporter(t, simtest.Start(t, topology).Client("")))
	end := func(prefix string, p *fabric.Port) []string {
		return []string{fmt.Sprint(prefix, "guid=", p.Node.GUID), fmt.Sprint(prefix, "port=", p.Number)}
	}
	for a, b := range topology.Links() {
		p.want(t, 0, "port_symbol_errors_total", append(end("", a), end("peer_", b)...)...)
		p.want(t, 1, "link_up", append(end("", b), end("peer_", a)...)...)
	}
	if got := len(p.values("link_up", "name=a\"} 1\ufffd\\\ufffd\ufffd\ufffd")); got != 31 {
		t.Errorf("%d adapters have the cleaned name, want 31", got)
	}
	p.want(t, 1, "sa_up")
	p.want(t, 1, "sm_master")
	p.want(t, 0, "sweep_gaps", "stage=counters")

	manual, err := os.ReadFile("../docs/metrics.md")
	must(t, err)
	for _, sample := range p {
		name := string(sample.Metric[model.MetricNameLabel])
		documented := strings.Contains(name, "call_duration") || strings.Contains(string(manual), "`"+strings.TrimPrefix(name, "madstack_")+"`")
		if sample.Metric["fabric"] != "test" || !documented {
			t.Fatalf("%v lacks its fabric, or is not in the manual", sample)
		}
	}
}

func TestCountersAndRates(t *testing.T) {
	subnet := simtest.Start(t, sim.Demo())
	const old, slow = "gpu01 mlx5_0", "gpu06 mlx5_2"
	must(t, subnet.SetCounterModel(old, sim.Counters32))
	must(t, subnet.SetCounter(old, 1, pm.SymbolErrors, 1<<20))
	must(t, subnet.SetCounter(slow, 1, pm.XmitBytes, 4000))
	p := sweep(t, newExporter(t, subnet.Client("")))
	p.want(t, 4000, "port_xmit_bytes_total", "name="+slow)
	p.want(t, 25e9, "link_rate_bytes_per_second", "name="+slow)
	p.want(t, 50e9, "link_supported_rate_bytes_per_second", "name="+old)
	p.want(t, 1, "port_saturated")
	p.want(t, 1, "port_saturated", "name="+old, "counter=symbol_errors")
	if got := p.values("port_xmit_wait_ticks_total", "name="+old); got != nil {
		t.Errorf("an unsupported counter is %v", got)
	}
}

func TestALostLinkShowsAsDownUntilForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host = "gpu02 mlx5_1"
		subnet := simtest.Start(t, sim.Demo())
		e := newExporter(t, subnet.Client(""))
		ends := len(sweep(t, e).values("link_up"))
		must(t, subnet.LinkDown(host, 1))
		time.Sleep(time.Second)
		p := sweep(t, e)
		for _, end := range []string{"name=" + host, "peer_name=" + host} {
			p.want(t, 0, "link_up", end)
			p.want(t, 1, "link_state", end)
			p.want(t, 0, "link_rate_bytes_per_second", end)
		}
		p.want(t, 1, "port_link_downed_total", "peer_name="+host)

		e, err := metrics.NewExporter(t.Context(), subnet.Client(""), metrics.ExporterConfig{ForgetAfter: time.Second})
		must(t, err)
		must(t, subnet.LinkUp(host, 1))
		must(t, e.Sweep(t.Context()))
		must(t, subnet.LinkDown(host, 1))
		time.Sleep(time.Second)
		if got := len(sweep(t, e).values("link_up")); got != ends-2 {
			t.Errorf("%d ends are left, want %d", got, ends-2)
		}
	})
}

func TestSilentNodesCostOneTimeoutCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		topology, err := fabric.FatTree(6, 3)
		must(t, err)
		subnet := simtest.Start(t, topology)
		service := subnet.Client("node00026")
		e := newExporter(t, service)
		must(t, e.Sweep(t.Context()))
		for i := range 20 { // the first is the subnet manager's host
			must(t, subnet.Silence(fmt.Sprintf("node%05d", i), true))
		}
		p := sweep(t, e)
		cycle := service.Config().Timeout.Seconds() * float64(service.Config().Tries)
		took := p.values("sweep_duration_seconds")[0]
		if t.Logf("the sweep took %v s; a cycle is %v s", took, cycle); took < cycle || took > 1.25*cycle {
			t.Error("want about one cycle")
		}
		p.want(t, 20, "sweep_gaps", "stage=topology")
		p.want(t, 0, "sa_up")
		p.want(t, 1, "link_up", "name=node00007")
		p.want(t, 0, "port_read_success", "name=node00007")
		p.want(t, 1, "port_read_success", "peer_name=node00007")
	})
}

func TestNoSubnetManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := sweep(t, newExporter(t, simtest.New(t, sim.Demo()).Client("")))
		p.want(t, 0, "sa_up")
		p.want(t, 2, "link_state", "name=gpu01 mlx5_0")
	})
}

func TestRunOutlivesAFailedSweepAndScrapesSendNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host = "gpu01 mlx5_0"
		subnet := simtest.Start(t, sim.Demo())
		service := subnet.Client(host)
		e := newExporter(t, service)
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- e.Run(ctx) }()
		time.Sleep(5 * time.Second)
		sent := service.Stats().Sent
		scrape(t, e).want(t, 5, "sweep_age_seconds")
		scrape(t, e).want(t, float64(sent), "mad_sent_packets_total")

		must(t, subnet.Silence(host, true))
		time.Sleep(20 * time.Second)
		p := scrape(t, e)
		p.want(t, 0, "sweep_success")
		p.want(t, 0, "link_state", "name="+host)

		must(t, subnet.Silence(host, false))
		time.Sleep(metrics.DefaultInterval)
		p = scrape(t, e)
		p.want(t, 1, "sweep_failures_total")
		p.want(t, 1, "link_up", "name="+host)
		stop()
		must(t, <-stopped)
	})
}

func TestCollector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		service := subnet.Client("")
		must(t, subnet.Silence("gpu01 mlx5_0", true))
		must(t, newExporter(t, service).Sweep(t.Context()))
		client, err := sa.NewClient(t.Context(), service, sa.Config{})
		must(t, err)
		for _, err := range sa.Table[wire.SMInfoRecord](t.Context(), client) { // one RMPP transfer
			must(t, err)
		}
		held, err := service.Pool().Get(mad.Size)
		must(t, err)
		defer held.Release()
		time.Sleep(3 * time.Second)
		p, stats := scrape(t, metrics.NewHandler(service)), service.Stats()
		p.want(t, 1, "mad_timeouts_total")
		p.want(t, 3, "mad_retries_total")
		p.want(t, 0, "mad_dropped_packets_total", "reason=duplicate")
		p.want(t, 0, "rmpp_sent_packets_total", "type=abort")
		p.want(t, 1, "rmpp_sent_packets_total", "type=ack")
		p.want(t, float64(stats.Calls-1), "mad_call_duration_seconds_count")
		p.want(t, float64(stats.Calls-1), "mad_call_duration_seconds_bucket", "le=2e-06")
		p.want(t, 1, "pool_held_buffers")
		p.want(t, 262144, "pool_max_buffers")
		p.want(t, 3, "pool_oldest_buffer_age_seconds")
	})
}

type discardedResponse struct {
	io.Writer
	header http.Header
}

func (d discardedResponse) Header() http.Header { return d.header }
func (discardedResponse) WriteHeader(int)       {}

// BenchmarkExporter has 24,576 link ends.
func BenchmarkExporter(b *testing.B) {
	topology, err := fabric.FatTree(32, 16)
	must(b, err)
	e := newExporter(b, simtest.Start(b, topology).Client(""))
	must(b, e.Sweep(b.Context()))
	b.Run("sweep", func(b *testing.B) {
		for b.Loop() {
			must(b, e.Sweep(b.Context()))
		}
	})
	for _, encoding := range []string{"identity", "gzip"} {
		b.Run(encoding, func(b *testing.B) {
			b.ReportAllocs()
			r := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			r.Header.Set("Accept-Encoding", encoding)
			for b.Loop() {
				e.ServeHTTP(discardedResponse{io.Discard, http.Header{}}, r)
			}
		})
	}
}
