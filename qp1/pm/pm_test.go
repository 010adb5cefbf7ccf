package pm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

const (
	hosts  = 32
	hubLID = 100
	cycle  = 4 * time.Second // all tries of a request
)

var (
	widths = []wire.Width{wire.Width1x, wire.Width2x, wire.Width4x, wire.Width8x, wire.Width12x}
	models = []sim.CounterModel{sim.Counters64, sim.Counters64Traffic, sim.Counters32}
	port2  = pm.Port{LID: hubLID, Number: 2}
)

// A star is a switch named hub with host hN, of LID N, on its port N. The client is on h1.
type star struct {
	*simtest.Subnet
	*pm.Client
	t          *testing.T
	gets, sets atomic.Int64
}

type countingLink struct {
	mad.Transport
	star *star
}

// Send counts first, since the answers may reach the test before it returns.
func (l countingLink) Send(packets []mad.Packet) (int, error) {
	l.count(packets, +1)
	n, err := l.Transport.Send(packets)
	l.count(packets[n:], -1)
	return n, err
}

func (l countingLink) count(packets []mad.Packet, by int64) {
	for _, p := range packets {
		if h, _ := mad.ParseHeader(p.Data); h.Method == mad.Get {
			l.star.gets.Add(by)
		} else {
			l.star.sets.Add(by)
		}
	}
}

func onStar(t *testing.T, model sim.CounterModel, test func(t *testing.T, s *star)) {
	synctest.Test(t, func(t *testing.T) {
		topology := new(fabric.Topology)
		hub, err := topology.AddNode(wire.NodeSwitch, 0x1000, "hub", fabric.MaxPorts)
		check(t, err)
		hub.Port(0).LID = hubLID
		for i := 1; i <= hosts; i++ {
			host, err := topology.AddNode(wire.NodeCA, mad.GUID(0x2000+16*i), fmt.Sprint("h", i), 1)
			check(t, err)
			host.Port(1).LID = mad.LID(i)
			check(t, fabric.Connect(host.Port(1), hub.Port(i), wire.LinkRate{Width: widths[i%len(widths)], Speed: wire.HDR}))
		}
		s := &star{Subnet: simtest.Start(t, topology), t: t}
		check(t, s.SetCounterModel("hub", model))
		transport, err := s.Attach("h1")
		check(t, err)
		s.Client, err = pm.NewClient(t.Context(), madtest.NewService(t, countingLink{transport, s}, mad.Config{}))
		check(t, err)
		test(t, s)
	})
}

// onAgent returns a client whose only peer, at LID 2, is the handler.
func onAgent(t *testing.T, handler mad.Handler) *pm.Client {
	t.Helper()
	var network madtest.Network
	route := mad.Route{Class: mad.ClassPerf, Version: 1, Methods: mad.Methods(mad.Get, mad.Set)}
	_, err := madtest.NewService(t, network.Attach(2), mad.Config{}).Handle(route, handler)
	check(t, err)
	client, err := pm.NewClient(t.Context(), madtest.NewService(t, network.Attach(1), mad.Config{}))
	check(t, err)
	return client
}

func (s *star) read(port pm.Port) pm.Counters {
	s.t.Helper()
	counters, err := s.Read(s.t.Context(), port)
	check(s.t, err)
	return counters
}

// readAll wants one result for each port.
func (s *star) readAll(ctx context.Context, ports []pm.Port, config pm.ReadConfig) []pm.Result {
	s.t.Helper()
	results, seen := make([]pm.Result, len(ports)), make([]int, len(ports))
	for i, result := range s.ReadAll(ctx, ports, config) {
		results[i] = result
		seen[i]++
	}
	if slices.Min(seen) != 1 || slices.Max(seen) != 1 {
		s.t.Fatalf("results for each port: %v", seen)
	}
	return results
}

func hubPorts() (ports []pm.Port) {
	for n := range fabric.MaxPorts + 1 {
		ports = append(ports, pm.Port{LID: hubLID, Number: uint8(n)})
	}
	return ports
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// show gives a counter as "12", "15+" if saturated, or "-" if unsupported.
func show(c pm.Counters, counter pm.Counter) string {
	value, ok := c.Value(counter)
	switch {
	case !ok:
		return "-"
	case c.Saturated(counter):
		return fmt.Sprint(value, "+")
	}
	return fmt.Sprint(value)
}

func want(t *testing.T, c pm.Counters, counter pm.Counter, text string) {
	t.Helper()
	if got := show(c, counter); got != text {
		t.Errorf("%v is %s, want %s", counter, got, text)
	}
}

func TestACountIsFourBytesAtEveryWidth(t *testing.T) {
	for _, model := range models {
		onStar(t, model, func(t *testing.T, s *star) {
			for n := uint8(1); int(n) <= len(widths); n++ {
				check(t, s.SetCounter("hub", n, pm.XmitBytes, 4000))
				request := make([]byte, mad.Size)
				mad.Header{Class: mad.ClassPerf, Version: 1, Method: mad.Get, Attr: wire.AttrPortCounters}.Put(request)
				request[65] = n
				response, err := s.Subnet.Client("h2").Do(t.Context(), mad.Addr{LID: hubLID, QP: 1}, request, nil)
				check(t, err)
				if count := response.Bytes()[88:92]; !slices.Equal(count, []byte{0, 0, 1000 >> 8, 1000 & 0xff}) {
					t.Errorf("the wire has % x, want a count of 1000", count)
				}
				response.Release()
				want(t, s.read(pm.Port{LID: hubLID, Number: n}), pm.XmitBytes, "4000")
			}
		})
	}
}

func TestEveryCounterIsReadAndOnlyResetClearsIt(t *testing.T) {
	lacks := [][]pm.Counter{nil, {pm.QP1Dropped}, {
		pm.QP1Dropped, pm.XmitWait, pm.UnicastXmitPackets, pm.UnicastRcvPackets, pm.MulticastXmitPackets, pm.MulticastRcvPackets,
	}}
	for i, model := range models {
		onStar(t, model, func(t *testing.T, s *star) {
			value := func(c pm.Counter) uint64 {
				if c == pm.LinkIntegrityErrors || c == pm.BufferOverruns {
					return uint64(c) - 16 // they have four bits
				}
				return 8 + 4*uint64(c)
			}
			wantAll := func(port pm.Port, scale uint64) {
				t.Helper()
				counters := s.read(port)
				for _, c := range pm.AllCounters() {
					if slices.Contains(lacks[i], c) {
						want(t, counters, c, "-")
					} else {
						want(t, counters, c, fmt.Sprint(scale*value(c)))
					}
				}
			}
			for _, c := range pm.AllCounters() {
				check(t, errors.Join(s.SetCounter("hub", 2, c, value(c)), s.SetCounter("hub", 254, c, value(c))))
			}
			wantAll(port2, 1)
			wantAll(port2, 1)
			if s.Reset(t.Context(), pm.Port{LID: hubLID, Number: 255}) == nil || s.sets.Load() != 0 {
				t.Errorf("sent %d Sets without a valid reset", s.sets.Load())
			}
			check(t, s.Reset(t.Context(), port2))
			wantAll(port2, 0)
			wantAll(pm.Port{LID: hubLID, Number: 254}, 1)
		})
	}
}

func TestTheWidestCounterIsPreferredAndSaturationFlagged(t *testing.T) {
	wanted := map[pm.Counter][3]string{
		pm.RcvBytes:       {"1099511627776", "1099511627776", "17179869180+"},
		pm.XmitPackets:    {"1099511627776", "1099511627776", "4294967295+"},
		pm.XmitWait:       {"1099511627776", "4294967295+", "-"},
		pm.SymbolErrors:   {"1099511627776", "65535+", "65535+"},
		pm.LinkDowned:     {"1099511627776", "255+", "255+"},
		pm.BufferOverruns: {"1099511627776", "15+", "15+"},
	}
	for i, model := range models {
		onStar(t, model, func(t *testing.T, s *star) {
			for c, texts := range wanted {
				check(t, s.SetCounter("hub", 2, c, 1<<40))
				want(t, s.read(port2), c, texts[i])
			}
		})
	}
}

func TestGrowth(t *testing.T) {
	onStar(t, sim.Counters64, func(t *testing.T, s *star) {
		check(t, errors.Join(s.SetCounter("hub", 2, pm.XmitBytes, 400), s.SetCounterRate("hub", 2, pm.XmitBytes, 1000),
			s.SetCounter("hub", 2, pm.RcvErrors, 50), s.SetCounter("hub", 2, pm.SymbolErrors, math.MaxUint64)))
		before := s.read(port2)
		time.Sleep(2 * time.Second)
		check(t, s.SetCounter("hub", 2, pm.RcvErrors, 3))
		after := s.read(port2)
		want(t, after.Since(before), pm.XmitBytes, "2000")
		want(t, after.Since(before), pm.RcvErrors, "3")
		want(t, after.Since(before), pm.SymbolErrors, "0+")
		want(t, after.Since(pm.Counters{}), pm.XmitBytes, "-")
		if elapsed := after.Time.Sub(before.Time); elapsed != 2*time.Second {
			t.Errorf("the readings are %v apart", elapsed)
		}
	})
}

func TestASweepSendsTheFewestMADs(t *testing.T) {
	for i, perPort := range []int64{1, 2, 1} {
		onStar(t, models[i], func(t *testing.T, s *star) {
			ports := hubPorts()
			s.readAll(t.Context(), ports, pm.ReadConfig{})
			if got, want := s.gets.Swap(0), 1+perPort*int64(len(ports)); got != want {
				t.Errorf("model %d: sent %d MADs, want %d", i, got, want)
			}
			results := s.readAll(t.Context(), ports, pm.ReadConfig{ErrorsOnly: true})
			if got := s.gets.Load(); got != 1 {
				t.Errorf("model %d: sent %d MADs for the errors of %d clean ports", i, got, len(ports))
			}
			want(t, results[2].Counters, pm.SymbolErrors, "0")
			want(t, results[2].Counters, pm.XmitBytes, "-")
		})
	}
}

func TestSilentNodesShareOneTimeout(t *testing.T) {
	for _, known := range []bool{false, true} {
		onStar(t, sim.Counters64, func(t *testing.T, s *star) {
			ports := hubPorts()
			for lid := range mad.LID(hosts) {
				ports = append(ports, pm.Port{LID: lid + 1, Number: 1})
			}
			if known {
				s.readAll(t.Context(), ports, pm.ReadConfig{})
			}
			check(t, s.Silence("hub", true))
			for lid := 2; lid <= 20; lid++ {
				check(t, s.Silence(fmt.Sprint("h", lid), true))
			}
			start := time.Now()
			s.gets.Store(0)
			for i, result := range s.readAll(t.Context(), ports, pm.ReadConfig{Window: 4}) {
				lid := ports[i].LID
				if silent := lid == hubLID || lid >= 2 && lid <= 20; silent != errors.Is(result.Err, mad.ErrTimeout) || !silent && result.Err != nil {
					t.Errorf("%v: %v", ports[i], result.Err)
				}
			}
			if took, sent := time.Since(start), s.gets.Load(); took > cycle*11/10 || sent > 20*4+13*2 {
				t.Errorf("took %v and %d MADs", took, sent)
			}
		})
	}
}

func TestASwitchThatFallsSilentIsNotAskedPortByPort(t *testing.T) {
	onStar(t, sim.Counters64, func(t *testing.T, s *star) {
		start, results := time.Now(), 0
		for range s.ReadAll(t.Context(), hubPorts(), pm.ReadConfig{}) {
			results++
			check(t, s.Silence("hub", true))
		}
		if took := time.Since(start); results != len(hubPorts()) || took > 2*cycle {
			t.Errorf("%d results took %v", results, took)
		}
	})
}

func TestABadPortFailsAlone(t *testing.T) {
	onStar(t, sim.Counters64, func(t *testing.T, s *star) {
		results := s.readAll(t.Context(), []pm.Port{{LID: 2, Number: 9}, {LID: 2, Number: 1}, {}, {LID: 0xc000}}, pm.ReadConfig{})
		if !errors.Is(results[0].Err, mad.StatusInvalidValue) || results[1].Err != nil || results[2].Err == nil || results[3].Err == nil {
			t.Errorf("got %v", results)
		}
	})
}

func TestASweepEndsEarly(t *testing.T) {
	onStar(t, sim.Counters64, func(t *testing.T, s *star) {
		for range s.ReadAll(t.Context(), hubPorts(), pm.ReadConfig{}) {
			break // which must leak no response
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for _, result := range s.readAll(ctx, hubPorts(), pm.ReadConfig{}) {
			if !errors.Is(result.Err, context.Canceled) {
				t.Fatalf("got %v", result.Err)
			}
		}
	})
}

func TestAnAgentThatHasOnlyTheBasicCounters(t *testing.T) {
	for _, claims := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := onAgent(t, func(w mad.Responder, r mad.Request) error {
				switch {
				case r.Header.Attr == wire.AttrPortCounters:
					return wire.Reply(w, wire.PortCounters{XmitData: 1000, XmitWait: 7})
				case r.Header.Attr == wire.AttrClassPortInfo && claims:
					return wire.Reply(w, wire.ClassPortInfo{CapabilityMask: wire.PerfCapExtended})
				}
				return mad.StatusUnsupportedAttr
			})
			counters, err := client.Read(t.Context(), pm.Port{LID: 2, Number: 1})
			check(t, err)
			want(t, counters, pm.XmitBytes, "4000")
			want(t, counters, pm.XmitWait, "-")
		})
	}
}
