package sm_test

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A load is what one host does to the SA until ctx ends.
type load func(ctx context.Context, subnet *sim.Fabric, port mad.Transport)

func withClient(ctx context.Context, port mad.Transport, use func(*sa.Client)) {
	service := mad.NewService(port, mad.Config{Window: 256})
	defer service.Close()
	client := must(sa.NewClient(ctx, service, sa.Config{}))
	for ctx.Err() == nil {
		use(client)
	}
}

func floodPaths(ctx context.Context, _ *sim.Fabric, port mad.Transport) {
	withClient(ctx, port, func(client *sa.Client) {
		query := wire.Where(wire.Path.SLID.Is(client.Port().LID), wire.Path.DLID.Is(1))
		endless := func(yield func(wire.Query[wire.PathRecord]) bool) {
			for yield(query) {
				query.Record.ServiceID++ // the SA ignores it, and no two queries share a request
			}
		}
		for range client.ResolvePaths(ctx, endless) {
			if ctx.Err() != nil {
				return
			}
		}
	})
}

// readTables asks for one table after another, and reads each to its end.
func readTables(attr mad.AttrID) load {
	return func(ctx context.Context, _ *sim.Fabric, port mad.Transport) {
		withClient(ctx, port, func(client *sa.Client) {
			rows := client.Rows(ctx, sa.RawQuery{Attr: attr})
			defer rows.Close()
			for rows.Next() {
			}
		})
	}
}

// openTables asks for count tables each second, evenly, and acknowledges none.
func openTables(attr mad.AttrID, count int) load {
	return func(ctx context.Context, _ *sim.Fabric, port mad.Transport) {
		defer port.Close()
		to, start := mad.Addr{LID: must(port.Port(ctx)).SMLID, QP: 1}, time.Now()
		for n := 0; ctx.Err() == nil; n++ {
			request := make([]byte, mad.Size)
			mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.GetTable, Attr: attr, TID: mad.TID(n + 2)}.Put(request)
			must(port.Send([]mad.Packet{{Addr: to, Data: request}}))
			time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / time.Duration(count))))
		}
	}
}

func askAboutASilentNode(ctx context.Context, subnet *sim.Fabric, port mad.Transport) {
	must(0, subnet.Silence("node00003", true))
	readTables(wire.AttrGUIDInfoRecord)(ctx, subnet, port)
}

// probe times path queries, a millisecond apart, for two seconds. It also returns the largest heap that it saw.
func probe(b *testing.B, client *sa.Client) (latencies []time.Duration, peakHeap uint64) {
	from, to := wire.Path.SLID.Is(client.Port().LID), wire.Path.DLID.Is(1)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
		start := time.Now()
		if _, err := sa.Get(b.Context(), client, from, to); err != nil {
			b.Fatal(err)
		}
		latencies = append(latencies, time.Since(start))
		metrics.Read(heap)
		peakHeap = max(peakHeap, heap[0].Value.Uint64())
	}
	return latencies, peakHeap
}

// BenchmarkPathsUnderLoad compares one host's path queries on an idle SA with
// those while another host loads it. docs/performance.md has the method.
func BenchmarkPathsUnderLoad(b *testing.B) {
	for _, c := range []struct {
		name string
		load load
	}{
		{"flood", floodPaths},
		{"unacknowledged", openTables(wire.AttrNodeRecord, 1100)},
		{"all-paths-unacknowledged", openTables(wire.AttrPathRecord, 100)},
		{"all-paths-read", readTables(wire.AttrPathRecord)},
		{"silent-node", askAboutASilentNode},
	} {
		b.Run(c.name, func(b *testing.B) { measureUnder(b, c.load) })
	}
}

func measureUnder(b *testing.B, load load) {
	var idle, loaded []time.Duration
	var peakHeap uint64
	for b.Loop() {
		subnet := must(sim.Start(b.Context(), must(fabric.FatTree(16, 6)), sim.Config{}))
		service := mad.NewService(must(subnet.Attach("node00100")), mad.Config{})
		client := must(sa.NewClient(b.Context(), service, sa.Config{}))
		runtime.GC()
		before, _ := probe(b, client)

		ctx, stop := context.WithCancel(b.Context())
		var loader sync.WaitGroup
		loader.Go(func() { load(ctx, subnet, must(subnet.Attach("node00200"))) })
		during, heap := probe(b, client)
		stop()
		loader.Wait()
		must(0, service.Close())
		must(0, subnet.Close())
		idle, loaded, peakHeap = append(idle, before...), append(loaded, during...), max(peakHeap, heap)
	}
	slices.Sort(idle)
	slices.Sort(loaded)
	for name, percent := range map[string]int{"p50": 50, "p99": 99} {
		before, during := idle[len(idle)*percent/100], loaded[len(loaded)*percent/100]
		b.ReportMetric(before.Seconds()*1e6, name+"-idle-µs")
		b.ReportMetric(during.Seconds()*1e6, name+"-loaded-µs")
		b.ReportMetric(float64(during)/float64(before), name+"-ratio")
	}
	b.ReportMetric(float64(peakHeap)/1e6, "heap-MB")
	b.ReportMetric(0, "ns/op")
}
