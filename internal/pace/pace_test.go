package pace_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/pace"
)

const (
	timeout = time.Second
	cycle   = 4 * timeout
	never   = time.Duration(-1)
)

var smpLimits = pace.Limits{PerNode: 2, Total: 128, FirstWindow: 8, MaxWindow: 128, Timeout: timeout, MinOverdue: timeout / 20}

func Example() {
	policy := pace.New[string](smpLimits)
	for i, node := range []string{"leaf", "leaf", "leaf", "spine"} {
		policy.Add(&pace.Request[string]{Value: fmt.Sprint(node, i)}, pace.Destination{Node: pace.Node{Route: node}})
	}
	var now time.Time
	for r := policy.Next(now); r != nil; r = policy.Next(now) {
		fmt.Println(r.Value)
	}
	// Output:
	// leaf0
	// spine3
	// leaf1
}

// A job is a request to a model fabric, which answers it after a delay, or never.
type job struct {
	node  int
	kind  pace.Kind
	probe bool
	delay time.Duration

	index      int
	sent, ends time.Time
}

type request = pace.Request[job]

type report struct {
	took                       time.Duration
	answered, timedOut, unsent int
	inFlight                   []int // after each round of sending
	perNode                    int   // the most at one node, with the probes that landed there
}

// run plays jobs through a policy, and fails the test if it breaks a limit or an order.
func run(t *testing.T, limits pace.Limits, jobs []job) (got report) {
	t.Helper()
	p := pace.New[job](limits)
	for i, j := range jobs {
		j.index = i
		p.Add(&request{Value: j}, pace.Destination{Node: pace.Node{ID: uint64(j.node)}, Kind: j.kind, Probe: j.probe})
	}
	began := time.Unix(0, 0)
	now, lastSent, known, landed := began, map[int]int{}, map[int]int{}, map[int]int{}
	var flying []*request
	for {
		for r := p.Next(now); r != nil; r = p.Next(now) {
			j := &r.Value
			j.sent, j.ends = now, now.Add(j.delay)
			if j.delay == never {
				j.ends = now.Add(cycle)
			}
			flying = append(flying, r)
			landed[j.node]++
			got.perNode = max(got.perNode, landed[j.node])
			if j.probe {
				continue
			}
			if known[j.node]++; known[j.node] > limits.PerNode || j.index < lastSent[j.node] {
				t.Fatalf("node %d has %d outstanding, and gets job %d after %d", j.node, known[j.node], j.index, lastSent[j.node])
			}
			lastSent[j.node] = j.index
		}
		if len(flying) == 0 {
			break
		}
		got.inFlight = append(got.inFlight, len(flying))
		next, young := flying[0].Value.ends, 0
		for _, r := range flying {
			if r.Value.ends.Before(next) {
				next = r.Value.ends
			}
			if now.Sub(r.Value.sent) < limits.MinOverdue {
				young++
			}
		}
		if len(flying) > limits.Total || young > limits.MaxWindow {
			t.Fatalf("%d are outstanding, and %d of them in the window", len(flying), young)
		}
		if deadline, ok := p.Deadline(); ok && deadline.Before(next) {
			next = deadline
		}
		now = next
		flying = slices.DeleteFunc(flying, func(r *request) bool {
			j := r.Value
			if j.ends.After(now) {
				return false
			}
			if landed[j.node]--; !j.probe {
				known[j.node]--
			}
			if j.delay == never {
				got.timedOut++
				p.Done(r, pace.TimedOut, now)
			} else {
				got.answered++
				p.Done(r, pace.Answered, now)
			}
			return true
		})
		for p.GivenUp() != nil {
			got.unsent++
		}
		p.Expire(now)
	}
	if ended := got.answered + got.timedOut + got.unsent; ended != len(jobs) || p.Queued() != 0 {
		t.Fatalf("%d of %d jobs ended, and %d are queued", ended, len(jobs), p.Queued())
	}
	got.took = now.Sub(began)
	return got
}

func makeJobs(n int, make func(i int) job) (jobs []job) {
	for i := range n {
		jobs = append(jobs, make(i))
	}
	return jobs
}

func TestTheWindowStartsAtEightAndGrowsToItsBound(t *testing.T) {
	for _, c := range []struct{ bound, first, widest int }{{1, 1, 1}, {20, 8, 20}, {1000, 8, 128}} {
		limits := smpLimits
		limits.MaxWindow = c.bound
		got := run(t, limits, makeJobs(2000, func(i int) job { return job{node: i, delay: time.Millisecond} })).inFlight
		if got[0] != c.first || slices.Max(got) != c.widest {
			t.Errorf("bound %d: the window went from %d to %d", c.bound, got[0], slices.Max(got))
		}
	}
}

func TestLossHalvesTheWindowOnceForABurst(t *testing.T) {
	for _, outcome := range []pace.Outcome{pace.Answered, pace.TimedOut} {
		p, now := pace.New[job](smpLimits), time.Unix(0, 0)
		for i := range 100 {
			p.Add(new(request), pace.Destination{Node: pace.Node{ID: uint64(i)}})
		}
		for _, want := range []int{8, 4, 2, 2} {
			var sent []*request
			for r := p.Next(now); r != nil; r = p.Next(now) {
				sent = append(sent, r)
			}
			if len(sent) != want {
				t.Fatalf("outcome %d: the window is %d, want %d", outcome, len(sent), want)
			}
			now = now.Add(timeout)
			for _, r := range sent {
				p.Done(r, outcome, now)
			}
		}
	}
}

func TestSlowNodesAreNotTakenForSilent(t *testing.T) {
	for _, delay := range []time.Duration{time.Millisecond, 20 * time.Millisecond, 200 * time.Millisecond} {
		got := run(t, smpLimits, makeJobs(300, func(i int) job { return job{node: i % 2, probe: i%3 == 0, delay: delay} }))
		if got.perNode != 2 {
			t.Errorf("with answers after %v, a node had %d outstanding", delay, got.perNode)
		}
	}
}

func TestSilentNodesAreWaitedForTogether(t *testing.T) {
	for _, probe := range []bool{false, true} {
		jobs := makeJobs(20, func(i int) job { return job{node: i, probe: probe, delay: never} })
		jobs[0].delay = time.Millisecond
		if got := run(t, smpLimits, jobs); got.took > cycle*5/4 {
			t.Errorf("probes %t: took %v", probe, got.took)
		}
	}
}

func TestWhatIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		job              func(i int) (kind pace.Kind, answers bool)
		answered, cycles int
	}{
		"silent":             {func(i int) (pace.Kind, bool) { return pace.Kind(i % 5), false }, 0, 1},
		"falls silent":       {func(i int) (pace.Kind, bool) { return 0, i < 5 }, 5, 1},
		"ignores one kind":   {func(i int) (pace.Kind, bool) { return pace.Kind(i / 60), i >= 60 }, 4, 1},
		"loses two requests": {func(i int) (pace.Kind, bool) { return 0, i != 3 && i != 9 }, 62, 1},
	} {
		got := run(t, smpLimits, makeJobs(64, func(i int) job {
			kind, answers := c.job(i)
			if answers {
				return job{kind: kind, delay: time.Millisecond}
			}
			return job{kind: kind, delay: never}
		}))
		if got.answered != c.answered || got.timedOut != 2 || int(got.took/cycle) != c.cycles {
			t.Errorf("%s: %d answered and %d timed out in %v", name, got.answered, got.timedOut, got.took)
		}
	}
}

func TestLimitsHoldOnRandomFabrics(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, limits := rand.New(rand.NewPCG(seed, 0)), smpLimits
			limits.MaxWindow = 1 + random.IntN(200)
			nodes, faulty := 1+random.IntN(300), seed%3 != 0
			healthy := 0
			got := run(t, limits, makeJobs(400, func(int) job {
				j := job{node: random.IntN(nodes), kind: pace.Kind(random.IntN(3)), probe: random.IntN(4) == 0}
				j.delay = time.Duration(random.Int64N(int64(limits.MinOverdue)))
				switch {
				case faulty && (j.node%3 == 1 || j.node%3 == 2 && j.kind == 0):
					j.delay = never
					return j
				case faulty && random.IntN(20) == 0:
					j.delay += timeout
				}
				healthy++
				return j
			}))
			if got.answered != healthy || !faulty && got.perNode > limits.PerNode {
				t.Errorf("%d of %d were answered, and a node had %d outstanding", got.answered, healthy, got.perNode)
			}
		})
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	p, r, id := pace.New[job](smpLimits), new(request), uint64(0)
	var now time.Time
	if allocs := testing.AllocsPerRun(1000, func() {
		id++
		p.Add(r, pace.Destination{Node: pace.Node{ID: id}})
		p.Done(p.Next(now), pace.Answered, now)
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
