package traffic_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/traffic"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// loadOf returns a 4x NDR port whose two readings are a second apart.
func loadOf(number uint8, before, after, wait uint64) traffic.Load {
	p := &snapshot.Port{
		Node: new(snapshot.Node), Number: number, Rate: wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR},
		Earlier: &pm.Counters{Time: time.Unix(1, 0)}, Counters: &pm.Counters{Time: time.Unix(2, 0)},
	}
	p.Earlier.Set(pm.XmitBytes, before, false)
	p.Counters.Set(pm.XmitBytes, after, false)
	p.Earlier.Set(pm.XmitWait, 0, false)
	p.Counters.Set(pm.XmitWait, wait, false)
	return traffic.Load{Port: p}
}

func ExampleLoad() {
	load := loadOf(1, 0, 25e9, 0)
	fmt.Println(load.Gbps())
	fmt.Println(load.Share())
	// Output:
	// 200 <nil>
	// 0.5 <nil>
}

func TestAnUnknownLoadIsNotIdle(t *testing.T) {
	for want, spoil := range map[error]func(*snapshot.Port){
		traffic.ErrUnread:      func(p *snapshot.Port) { p.Earlier = nil },
		traffic.ErrUnsupported: func(p *snapshot.Port) { p.Earlier = &pm.Counters{Time: p.Earlier.Time} },
		traffic.ErrSaturated:   func(p *snapshot.Port) { p.Counters.Set(pm.XmitBytes, 800, true) },
		traffic.ErrReset:       func(p *snapshot.Port) { p.Counters.Set(pm.XmitBytes, 40, false) },
		traffic.ErrUnknownRate: func(p *snapshot.Port) { p.Rate = wire.LinkRate{} },
	} {
		load := loadOf(1, 400, 800, 0)
		spoil(load.Port)
		if share, err := load.Share(); !errors.Is(err, want) {
			t.Errorf("got %v, %v; want %v", share, err, want)
		}
	}
}

func TestCapacityLeavesOutTheLineCode(t *testing.T) {
	for speed, want := range map[wire.Speed]float64{wire.SDR: 8, wire.QDR: 32, wire.FDR10: 40, wire.FDR: 54.55, wire.EDR: 100, wire.NDR: 400} {
		if got := traffic.Capacity(wire.LinkRate{Width: wire.Width4x, Speed: speed}); math.Abs(got-want) > 0.01 {
			t.Errorf("4x %v carries %v Gb/s, want %v", speed, got, want)
		}
	}
}

func TestWorstKeepsABlockedPort(t *testing.T) {
	loads := []traffic.Load{loadOf(1, 0, 4, 900), loadOf(2, 0, 400, 0), loadOf(3, 0, 800, 0), loadOf(4, 0, 40, 0), loadOf(5, 8, 4, 0)}
	for n, want := range map[int][]uint8{1: {3}, 2: {3, 1}, 3: {3, 2, 1}, 9: {3, 2, 4, 1, 5}} {
		var got []uint8
		for _, l := range traffic.Worst(loads, n) {
			got = append(got, l.Number)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the worst %d are %v, want %v", n, got, want)
		}
	}
}
