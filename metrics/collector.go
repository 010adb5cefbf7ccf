// Package metrics shows a MAD service, and the subnet behind it, to Prometheus.
//
// [NewCollector] adds one service's statistics to a program's own registry, and
// [NewHandler] serves them alone. An [Exporter] adds the health of the SA, the
// state of every link, the counters of every port and the findings of package
// analysis. [Serve] puts either on the network. docs/metrics.md lists the metrics.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("madstack_"+name, help, labels, nil)
}

var (
	sentDesc         = describe("mad_sent_packets_total", "MADs sent.")
	receivedDesc     = describe("mad_received_packets_total", "MADs received.")
	callsDesc        = describe("mad_calls_total", "Requests made that await a response.")
	retriesDesc      = describe("mad_retries_total", "Requests sent again after a timeout or a broken transfer.")
	resendsDesc      = describe("mad_resends_total", "Requests sent again after BUSY or a redirect.")
	timeoutsDesc     = describe("mad_timeouts_total", "Calls that used all their tries.")
	handledDesc      = describe("mad_handled_requests_total", "Incoming requests queued for a handler.")
	dropsDesc        = describe("mad_dropped_packets_total", "MADs discarded and their buffers reclaimed.", "reason")
	latencyDesc      = describe("mad_call_duration_seconds", "Time from the start of an answered call to its whole response.")
	rmppSentDesc     = describe("rmpp_sent_packets_total", "RMPP packets sent.", "type")
	rmppReceivedDesc = describe("rmpp_received_packets_total", "RMPP packets received.", "type")
	heldDesc         = describe("pool_held_buffers", "Buffers in use.")
	heldLimitDesc    = describe("pool_max_buffers", "Cap on the buffers in use.")
	oldestDesc       = describe("pool_oldest_buffer_age_seconds", "Age of the oldest buffer in use, or 0.")
)

var rmppTypes = map[rmpp.Type]string{rmpp.Data: "data", rmpp.Ack: "ack", rmpp.Stop: "stop", rmpp.Abort: "abort"}

type serviceCollector struct{ service *mad.Service }

// NewCollector returns a collector of the statistics of service. It reads them
// when it is scraped, and so adds no work to any call. To register several,
// tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(service *mad.Service) prometheus.Collector { return serviceCollector{service} }

func (c serviceCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c serviceCollector) Collect(out chan<- prometheus.Metric) {
	stats := c.service.Stats()
	out <- counter(sentDesc, stats.Sent)
	out <- counter(receivedDesc, stats.Received)
	out <- counter(callsDesc, stats.Calls)
	out <- counter(retriesDesc, stats.Retries)
	out <- counter(resendsDesc, stats.Resends)
	out <- counter(timeoutsDesc, stats.Timeouts)
	out <- counter(handledDesc, stats.Handled)
	for reason, n := range stats.Drops {
		out <- counter(dropsDesc, n, reason.String())
	}
	for kind, name := range rmppTypes {
		out <- counter(rmppSentDesc, stats.RMPPSent[kind], name)
		out <- counter(rmppReceivedDesc, stats.RMPPReceived[kind], name)
	}
	out <- latencyHistogram(&stats)

	held := c.service.Pool().Held()
	var oldest time.Duration
	if len(held) > 0 {
		oldest = held[0].Age
	}
	out <- gauge(heldDesc, float64(len(held)))
	out <- gauge(heldLimitDesc, float64(c.service.Config().Pool.MaxBuffers))
	out <- gauge(oldestDesc, oldest.Seconds())
}

func latencyHistogram(stats *mad.Stats) prometheus.Metric {
	var calls uint64
	buckets := make(map[float64]uint64, len(stats.Latency))
	for i, n := range stats.Latency {
		if calls += n; i < len(stats.Latency)-1 {
			buckets[float64(uint64(1)<<i)/1e6] = calls
		}
	}
	return prometheus.MustNewConstHistogram(latencyDesc, calls, stats.LatencySum.Seconds(), buckets)
}

func counter(desc *prometheus.Desc, value uint64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
