package mad_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
)

// A client keeps a window of requests in flight, and pauses after each answer.
type client struct {
	window int
	pause  time.Duration // the longest; each is random
	until  time.Duration // when it stops asking, if before the end
}

// latencies holds the wait for each of a client's answers, sorted.
type latencies []time.Duration

func (l latencies) percentile(p int) time.Duration { return l[(len(l)-1)*p/100] }

const (
	// The slow port takes 100,000 requests a second.
	portTime = 10 * time.Microsecond
	loadTime = 40 * time.Millisecond
)

var (
	flooder = client{window: 256}
	prober  = client{window: 1, pause: time.Millisecond}
)

func getFrom(lid mad.LID, tid int) mad.Packet {
	p := mad.Packet{Addr: mad.Addr{LID: lid, QP: 1}, Data: request(mad.Get, pattern(200)...)}
	binary.BigEndian.PutUint32(p.Data[12:], uint32(tid))
	return p
}

// throughSlowPort runs clients against a handler that takes no time, behind a
// port that delivers in order. Like a kernel's, its queue is hidden from the
// service. Every request must be answered at its first try.
func throughSlowPort(t *testing.T, config mad.Config, length time.Duration, clients ...client) []latencies {
	t.Helper()
	results := make([]latencies, len(clients))
	scripted(t, config, func(t *testing.T, s *mad.Service, link *script) {
		handle(t, s, echo)
		var (
			start   = time.Now()
			random  = rand.New(rand.NewPCG(1, 2))
			queue   []mad.Packet
			askedAt []time.Duration // by TID
			open    = make([]int, len(clients))
			resume  = make([]time.Duration, len(clients))
		)
		for now := time.Duration(0); now < length || slices.Max(open) > 0; now = time.Since(start) {
			if now > length+loadTime {
				t.Fatalf("unanswered requests, by client: %v", open)
			}
			for i, c := range clients {
				for ; open[i] < c.window && now >= resume[i] && now < length && (c.until == 0 || now < c.until); open[i]++ {
					queue, askedAt = append(queue, getFrom(mad.LID(i+1), len(askedAt))), append(askedAt, now)
				}
			}
			// Packets come in pairs, as a receive loop is now and then ahead of the workers.
			time.Sleep(2 * portTime)
			if n := min(2, len(queue)); n > 0 {
				link.deliver(queue[:n]...)
				queue = queue[n:]
			}
			for _, p := range link.take() {
				i, now := p.Addr.LID-1, time.Since(start)
				results[i] = append(results[i], now-askedAt[binary.BigEndian.Uint32(p.Data[12:])])
				open[i]--
				resume[i] = now + time.Duration(random.Float64()*float64(clients[i].pause))
			}
		}
		expectIdle(t, s)
	})
	for _, l := range results {
		slices.Sort(l)
	}
	return results
}

func TestALightPeerDoesNotWaitBehindAFloodInThePort(t *testing.T) {
	idle := throughSlowPort(t, mad.Config{}, loadTime, prober)[0].percentile(50)
	for name, light := range map[string]client{"pausing": prober, "back to back": {window: 1}} {
		got := throughSlowPort(t, mad.Config{}, loadTime, flooder, light)
		if median := got[1].percentile(50); median > 3*idle {
			t.Errorf("%s: the median is %v, and %v when idle", name, median, idle)
		}
		if wait := got[1].percentile(90); wait > idle+32*portTime {
			t.Errorf("%s: a tenth waited %v, which is more than one round's requests take", name, wait)
		}
		if longest := got[0].percentile(100); longest > 10*time.Millisecond {
			t.Errorf("%s: the flooder waited %v", name, longest)
		}
	}
}

func TestBusyPeersAloneAreNotThrottled(t *testing.T) {
	for _, clients := range [][]client{{flooder}, {flooder, flooder}, {{window: 64}, {window: 64}, {window: 64}}} {
		answers := len(slices.Concat(throughSlowPort(t, mad.Config{}, loadTime, clients...)...))
		if most := int(loadTime / portTime); answers < most {
			t.Errorf("%d clients got %d answers, and the port takes %d", len(clients), answers, most)
		}
	}
}

func TestTheThrottleEndsAfterTheLightPeerHasLeft(t *testing.T) {
	visitor := prober
	visitor.until = 10 * time.Millisecond
	answers := len(throughSlowPort(t, mad.Config{}, 150*time.Millisecond, flooder, visitor)[0])
	// 110 ms at 32 a millisecond, and 40 ms at 100.
	if answers < 7500 || answers > 8500 {
		t.Errorf("the flooder got %d answers", answers)
	}
}

func TestTheThrottleNeitherShedsNorHoldsForLong(t *testing.T) {
	// Each window is larger than a peer's share, or than the throttle would serve in 30 ms.
	for backlog, window := range map[int]int{16: 64, 100: 256, 4096: 1500, 1 << 20: 1500} {
		config := mad.Config{Limits: mad.Limits{Backlog: backlog}}
		got := throughSlowPort(t, config, loadTime, client{window: window}, prober)
		if longest := got[0].percentile(100); longest > 30*time.Millisecond {
			t.Errorf("with a backlog of %d, the flooder waited %v", backlog, longest)
		}
	}
}

func TestCloseReleasesWhatTheThrottleHolds(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		registration := must(s.Handle(saRoute, echo))
		burst := func(from mad.LID, first, count int) {
			var packets []mad.Packet
			for i := range count {
				packets = append(packets, getFrom(from, first+i))
			}
			link.deliver(packets...)
		}
		burst(greedy, 0, 32)
		burst(modest, 0, 1)
		burst(greedy, 32, 10)
		if answers := len(link.take()); answers != 33 {
			t.Errorf("%d answers, want all but the last 10", answers)
		}
		if err := registration.Close(); err != nil {
			t.Error(err)
		}
		expectHeld(t, s, 0)
	})
}
