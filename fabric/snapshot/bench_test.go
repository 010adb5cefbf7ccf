package snapshot_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp1/pm"
)

// BenchmarkFile saves and opens fat trees of three sizes, or the topology that $MADSTACK_TOPOLOGY names.
func BenchmarkFile(b *testing.B) {
	if path := os.Getenv("MADSTACK_TOPOLOGY"); path != "" {
		benchmarkFile(b, must(fabric.ReadFile(path)))
		return
	}
	for _, pods := range []int{2, 8, 32} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) { benchmarkFile(b, must(fabric.FatTree(32, pods))) })
	}
}

func benchmarkFile(b *testing.B, topology *fabric.Topology) {
	everything := collect.Config{Parts: snapshot.Managers | snapshot.Counters | snapshot.Forwarding | snapshot.PKeys}
	s := must(collect.Fabric(b.Context(), simtest.Start(b, topology).Client(""), everything))
	for readings, name := range []string{"idle", "busy", "busy-twice"} {
		if readings > 0 {
			addTraffic(s, uint64(readings))
		}
		file := written(b, s)
		b.Run(name+"/write", func(b *testing.B) {
			for b.Loop() {
				written(b, s)
			}
		})
		b.Run(name+"/read", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(snapshot.Read(bytes.NewReader(file)))
			}
			b.ReportMetric(float64(len(file))/1e6, "MB-packed")
			b.ReportMetric(float64(len(unpack(file)))/1e6, "MB-unpacked")
		})
	}
}

// addTraffic gives each link a new reading as large as a year of traffic would, and no easier to compress.
func addTraffic(s *snapshot.Snapshot, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for p := range s.Ports() {
		if p.Counters == nil {
			continue
		}
		if seed > 1 {
			p.Earlier = new(*p.Counters)
		}
		p.Counters.Time = s.End.Add(time.Duration(random.Int64N(int64(time.Second))))
		for counter, bits := range [...]int{
			pm.XmitBytes: 58, pm.RcvBytes: 58, pm.XmitPackets: 46, pm.RcvPackets: 46, pm.XmitWait: 44,
			pm.UnicastXmitPackets: 46, pm.UnicastRcvPackets: 46, pm.MulticastXmitPackets: 26, pm.MulticastRcvPackets: 26,
		} {
			if p.HasLink() {
				p.Counters.Set(pm.Counter(counter), random.Uint64N(1<<bits), false)
			}
		}
	}
}
