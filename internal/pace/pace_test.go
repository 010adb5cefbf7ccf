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

// A model is a fabric that checks the limits and the order of what a policy sends.
type model struct {
	report
	t      *testing.T
	limits pace.Limits
	policy *pace.Policy[job]
	now    time.Time
	flying []*request
	// By node: the index of its last job, and its outstanding jobs without and with probes.
	lastSent, known, landed map[int]int
}

func run(t *testing.T, limits pace.Limits, jobs []job) report {
	t.Helper()
	began := time.Unix(0, 0)
	m := model{
		t: t, limits: limits, policy: pace.New[job](limits), now: began,
		lastSent: map[int]int{}, known: map[int]int{}, landed: map[int]int{},
	}
	for i, j := range jobs {
		j.index = i
		m.policy.Add(&request{Value: j}, pace.Destination{Node: pace.Node{ID: uint64(j.node)}, Kind: j.kind, Probe: j.probe})
	}
	for m.send(); len(m.flying) > 0; m.send() {
		m.advance()
		m.flying = slices.DeleteFunc(m.flying, m.end)
		for m.policy.GivenUp() != nil {
			m.unsent++
		}
		m.policy.Expire(m.now)
	}
	if ended := m.answered + m.timedOut + m.unsent; ended != len(jobs) || m.policy.Queued() != 0 {
		t.Fatalf("%d of %d jobs ended, and %d are queued", ended, len(jobs), m.policy.Queued())
	}
	m.took = m.now.Sub(began)
	return m.report
}

func (m *model) send() {
	for r := m.policy.Next(m.now); r != nil; r = m.policy.Next(m.now) {
		j := &r.Value
		j.sent, j.ends = m.now, m.now.Add(j.delay)
		if j.delay == never {
			j.ends = m.now.Add(cycle)
		}
		m.flying = append(m.flying, r)
		m.landed[j.node]++
		m.perNode = max(m.perNode, m.landed[j.node])
		if j.probe {
			continue
		}
		m.known[j.node]++
		if m.known[j.node] > m.limits.PerNode || j.index < m.lastSent[j.node] {
			m.t.Fatalf("node %d has %d outstanding, and gets job %d after %d", j.node, m.known[j.node], j.index, m.lastSent[j.node])
		}
		m.lastSent[j.node] = j.index
	}
	m.inFlight = append(m.inFlight, len(m.flying))
}

// advance checks what is in flight, and moves the time to the next event.
func (m *model) advance() {
	next, young := m.flying[0].Value.ends, 0
	for _, r := range m.flying {
		if r.Value.ends.Before(next) {
			next = r.Value.ends
		}
		if m.now.Sub(r.Value.sent) < m.limits.MinOverdue {
			young++
		}
	}
	if len(m.flying) > m.limits.Total || young > m.limits.MaxWindow {
		m.t.Fatalf("%d are outstanding, and %d of them in the window", len(m.flying), young)
	}
	if deadline, ok := m.policy.Deadline(); ok && deadline.Before(next) {
		next = deadline
	}
	m.now = next
}

// end tells the policy of a request whose time has come, and reports whether it has.
func (m *model) end(r *request) bool {
	j := r.Value
	if j.ends.After(m.now) {
		return false
	}
	m.landed[j.node]--
	if !j.probe {
		m.known[j.node]--
	}
	if j.delay == never {
		m.timedOut++
		m.policy.Done(r, pace.TimedOut, m.now)
	} else {
		m.answered++
		m.policy.Done(r, pace.Answered, m.now)
	}
	return true
}

func makeJobs(n int, jobAt func(i int) job) (jobs []job) {
	for i := range n {
		jobs = append(jobs, jobAt(i))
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

func TestProbesThatFlyTogetherComeFromFarApart(t *testing.T) {
	const nodes, cables = 50, 10
	policy, now := pace.New[int](smpLimits), time.Unix(0, 0)
	for i := range nodes * cables {
		policy.Add(&pace.Request[int]{Value: i / cables}, pace.Destination{Probe: true})
	}
	for policy.Queued() > 64 {
		first, second := policy.Next(now), policy.Next(now)
		if first.Value == second.Value {
			t.Fatalf("two probes wait for node %d", first.Value)
		}
		policy.Done(first, pace.Answered, now)
		policy.Done(second, pace.Answered, now)
	}
}
