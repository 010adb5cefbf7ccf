package role_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sm/internal/role"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var seeds = flag.Int("seeds", 500, "how many worlds to simulate")

const (
	patience = 8 * time.Second
	quantum  = 250 * time.Millisecond
)

// A host drives one machine as fabric/sm does. Each stage of a sweep takes its own quantum, so that faults fall between them.
type host struct {
	*role.Machine
	config      role.Config
	dead        bool
	pausedUntil time.Time
	nextTick    time.Time
	side        int // of the cut
	smLID       *host

	sweepDue bool
	aloneAt  time.Time // when its last sweep began, if that found no other manager
	stage    func()    // what the sweep under way does next
	resumed  bool      // no sweep has begun since its last long pause
}

type world struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	hosts  []*host
	loss   float64
	story  []string
}

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	for _, line := range w.story {
		w.t.Log(line)
	}
	w.t.Fatalf(format, args...)
}

func (w *world) note(h *host, what any) {
	w.story = append(w.story, fmt.Sprint(w.now.Format("04:05.00 "), uint64(h.config.GUID), " ", what))
}

func (w *world) running(h *host) bool { return !h.dead && !w.now.Before(h.pausedUntil) }
func (w *world) lost() bool           { return w.random.Float64() < w.loss }

// deliver returns the host with a GUID, if a packet gets there.
func (w *world) deliver(from *host, to mad.GUID) *host {
	if h := w.hosts[to-1]; h.side == from.side && w.running(h) && !w.lost() {
		return h
	}
	return nil
}

// neighbours are the hosts whose IsSM a sweep from h sees.
func (w *world) neighbours(h *host) []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(o *host) bool { return o == h || o.dead || o.side != h.side })
}

// boot starts a manager, whose port then tells the master by trap 144.
func (w *world) boot(h *host) {
	*h = host{Machine: role.New(h.config, w.now), config: h.config, side: h.side, smLID: h.smLID, sweepDue: true}
	if h.smLID != nil {
		h.smLID.sweepDue = true
	}
}

func (w *world) beginSweep(h *host) {
	h.BeginSweep(w.now)
	h.sweepDue, h.resumed = false, false
	found := w.neighbours(h)
	h.aloneAt = time.Time{}
	if len(found) == 0 {
		h.aloneAt = w.now
	}
	h.stage = func() { w.ask(h, found) }
}

func (w *world) ask(h *host, found []*host) {
	var peers []role.Peer
	for _, o := range found {
		p := role.Peer{GUID: o.config.GUID, InCharge: h.smLID == o}
		if w.deliver(h, p.GUID) != nil {
			p.Info = new(o.Info())
		}
		peers = append(peers, p)
	}
	h.stage = func() { w.act(h, found, h.Swept(w.now, peers)) }
}

func (w *world) act(h *host, found []*host, verdict role.Verdict) {
	switch verdict.Step {
	case role.Wait:
	case role.SweepAgain:
		w.beginSweep(h)
	case role.AskAgain:
		h.stage = func() { w.ask(h, found) }
	case role.HandOver:
		h.stage = func() {
			info := h.Info()
			info.State = wire.SMMaster
			to := w.deliver(h, verdict.Successor)
			accepted := to != nil && to.Set(w.now, role.Handover, info) == nil && !w.lost()
			w.act(h, found, h.Offered(w.now, accepted))
		}
	case role.Configure:
		h.stage = func() {
			if !h.MayWrite(w.now) {
				w.beginSweep(h)
				return
			}
			for _, o := range append(w.neighbours(h), h) {
				o.smLID = h
			}
			h.Configured(w.now)
		}
	}
}

func (w *world) step(h *host) {
	if h.resumed && h.MayWrite(w.now) {
		w.fatalf("%v may write after a pause, before it has swept", h.config.GUID)
	}
	if !w.now.Before(h.nextTick) {
		h.nextTick = w.now.Add(h.Interval())
		h.Tick(w.now)
	}
	out := h.TakeOutput()
	h.sweepDue = h.sweepDue || out.Sweep
	// A master that knows of no other sends nothing, so only its periodic sweep can find one whose traps were lost.
	// The others get none, since it would hide a machine that fails to ask for a sweep.
	if !h.aloneAt.IsZero() && w.now.Sub(h.aloneAt) >= 2*patience {
		h.sweepDue = true
	}
	for _, change := range out.Changes {
		w.note(h, change)
	}
	for _, guid := range out.Poll {
		if o := w.deliver(h, guid); o != nil {
			h.Polled(w.now, o.Info())
		}
	}
	if out.PollPort {
		h.PolledPort(w.now, h.smLID == h)
	}
	if out.Trap != 0 {
		if o := w.deliver(h, out.Trap); o != nil {
			o.sweepDue = true
		}
	}
	state := h.Info().State
	if stage := h.stage; stage != nil {
		h.stage = nil
		stage()
	} else if h.sweepDue && (state == wire.SMMaster || state == wire.SMDiscovering) {
		w.beginSweep(h)
	}
}

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(quantum) {
		for _, i := range w.random.Perm(len(w.hosts)) {
			if w.running(w.hosts[i]) {
				w.step(w.hosts[i])
			}
		}
	}
}

// move puts a host on a side of the cut. The switches tell the masters by trap 128.
func (w *world) move(h *host, side int) {
	if h.side != side {
		h.side = side
		for _, o := range w.hosts {
			o.sweepDue = true
		}
	}
}

func (w *world) injectFault() {
	h := w.hosts[w.random.IntN(len(w.hosts))]
	switch w.random.IntN(5) {
	case 0:
		pause := time.Duration(w.random.Int64N(int64(3 * patience)))
		if w.running(h) {
			h.pausedUntil, h.resumed = w.now.Add(pause), h.resumed || pause > patience/2
			w.note(h, "pauses for "+pause.String())
		}
	case 1:
		w.loss = []float64{0, 0.1, 0.5, 0.9}[w.random.IntN(4)]
		w.note(h, fmt.Sprint("all lose ", w.loss))
	case 2:
		w.move(h, 1-h.side)
		w.note(h, "crosses the cut")
	case 3:
		h.dead = h != w.hosts[0]
		w.note(h, fmt.Sprint("dead: ", h.dead))
	case 4:
		w.boot(h)
		w.note(h, "restarts")
	}
}

func TestManagersAlwaysSettleOnOneMaster(t *testing.T) {
	for seed := range uint64(*seeds) {
		w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(0, 0)}
		keys := 1 + int(seed%4/3) // a quarter of the worlds have two
		for i := range 2 + w.random.IntN(4) {
			h := &host{config: role.Config{
				GUID: mad.GUID(i + 1), Priority: uint8(w.random.IntN(3)), SMKey: mad.Key(1 + w.random.IntN(keys)), TakeoverAfter: patience,
			}}
			w.hosts = append(w.hosts, h)
			w.boot(h)
		}
		for range 12 {
			w.run(time.Duration(w.random.Int64N(int64(patience))))
			w.injectFault()
		}
		w.loss = 0
		for _, h := range w.hosts {
			w.move(h, 0)
		}
		w.run(6 * patience) // the longest pause takes half of that
		settled := len(w.story)
		w.run(2 * patience)
		if len(w.story) > settled {
			w.fatalf("seed %d: the roles still change", seed)
		}
		w.checkOneMaster(seed)
	}
}

func (w *world) checkOneMaster(seed uint64) {
	master := w.hosts[0].smLID
	if master == nil || master.dead || !master.MayWrite(w.now) {
		w.fatalf("seed %d: the subnet has no working master", seed)
	}
	for _, h := range w.neighbours(master) {
		a, b := h.config, master.config
		if state := h.Info().State; state != wire.SMStandby {
			w.fatalf("seed %d: %v is %v beside the master %v", seed, a.GUID, state, b.GUID)
		}
		if a.SMKey == b.SMKey && (a.Priority > b.Priority || a.Priority == b.Priority && a.GUID < b.GUID) {
			w.fatalf("seed %d: %v outranks the master %v", seed, a.GUID, b.GUID)
		}
	}
}
