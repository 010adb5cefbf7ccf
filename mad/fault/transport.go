package fault

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// maxQueued is the kernel's cap on unread packets.
const maxQueued = 200_000

type transport struct {
	mad.Transport
	config Config
	loops  sync.WaitGroup

	mu              sync.Mutex
	changed         *sync.Cond
	err             error
	outDice, inDice *rand.Rand
	clock           *alarm.Clock[func()]
	tracked         map[requestKey]*request
	inbox           ring.Queue[mad.Packet]
	delayed         ring.Queue[departure]
}

type requestKey struct {
	class mad.Class
	tid   uint32
}

func keyOf(h mad.Header) requestKey { return requestKey{h.Class, uint32(h.TID)} }

// A request awaits its response. We track it too, since the transport beneath
// may never see it, or may see a response that we then lose.
type request struct {
	key      requestKey
	report   mad.Packet
	deadline time.Time
	alarm    alarm.Alarm[func()]
	expired  bool
	beneath  bool // it is tracked there, and its TID is not free for a retry
}

// A departure is a packet on its way to the transport beneath.
type departure struct {
	packet  mad.Packet
	copies  int
	request *request
}

// Wrap returns inner with faults. It owns inner from then on.
//
// A request that is lost, or whose response is, still gets its timeout report.
// Duplicate and late responses are passed on, although Linux would drop them.
func Wrap(inner mad.Transport, config Config) mad.Transport {
	t := &transport{
		Transport: inner, config: config, tracked: map[requestKey]*request{},
		outDice: rand.New(rand.NewPCG(config.Seed, 1)), inDice: rand.New(rand.NewPCG(config.Seed, 2)),
	}
	t.changed = sync.NewCond(&t.mu)
	t.clock = alarm.NewClock(&t.mu, func(action func(), _ time.Time) {
		action()
		t.changed.Broadcast()
	})
	t.loops.Go(t.receiveLoop)
	t.loops.Go(t.delayedSendLoop)
	return t
}

// after runs action with the lock held.
func (t *transport) after(delay time.Duration, action func()) {
	if delay == 0 {
		action()
	} else {
		t.clock.Set(&alarm.Alarm[func()]{Owner: action}, time.Now().Add(delay))
	}
}

func (t *transport) Send(packets []mad.Packet) (int, error) {
	for i, p := range packets {
		d, err := t.depart(p)
		if err == nil && d.copies > 0 {
			err = t.forward(d)
		}
		if err != nil {
			t.mu.Lock()
			t.untrack(d.request)
			t.mu.Unlock()
			return i, err
		}
	}
	return len(packets), nil
}

// depart decides a packet's fate, and returns what is to be sent at once.
func (t *transport) depart(p mad.Packet) (departure, error) {
	h, err := mad.ParseHeader(p.Data)
	if err != nil {
		return departure{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.err != nil:
		return departure{}, t.err
	case !h.IsResponse() && !rmpp.IsActive(p.Data) && t.tracked[keyOf(h)] != nil:
		return departure{}, mad.ErrDuplicateTID
	}
	f := t.config.roll(t.outDice)
	d := departure{packet: p, copies: f.copies}
	if p.Timeout > 0 && !h.IsResponse() {
		d.request = t.track(h, p)
	}
	if f.delay == 0 || f.copies == 0 {
		return d, nil
	}
	d.packet.Data = slices.Clone(p.Data)
	t.after(f.delay, func() { t.delayed.Push(d) })
	return departure{}, nil
}

func (t *transport) forward(d departure) error {
	// An extra copy goes first and untracked, or else its TID would be refused.
	d.packet.Timeout = 0
	packets := []mad.Packet{d.packet, d.packet}
	if r := d.request; r != nil {
		t.mu.Lock()
		if r.beneath = t.tracked[r.key] == r; r.beneath {
			packets[1].Timeout = max(time.Until(r.deadline), 1)
		}
		t.mu.Unlock()
	}
	_, err := t.Transport.Send(packets[2-d.copies:])
	return err
}

func (t *transport) delayedSendLoop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.err == nil {
		if t.delayed.Len() == 0 {
			t.changed.Wait()
			continue
		}
		d := t.delayed.Pop()
		t.mu.Unlock()
		err := t.forward(d)
		t.mu.Lock()
		if err != nil && d.request != nil {
			t.leftBeneath(d.request) // its sender has gone, so this is one more loss
			t.changed.Broadcast()
		}
	}
}

func (t *transport) track(h mad.Header, p mad.Packet) *request {
	r := &request{key: keyOf(h), deadline: time.Now().Add(p.Timeout)}
	r.report = mad.Packet{Addr: p.Addr, Data: slices.Clone(p.Data[:mad.HeaderSize]), TimedOut: true}
	r.alarm.Owner = func() {
		r.expired = true
		t.reportIfDue(r)
	}
	t.tracked[r.key] = r
	t.clock.Set(&r.alarm, r.deadline)
	return r
}

func (t *transport) untrack(r *request) {
	if r != nil && t.tracked[r.key] == r {
		t.clock.Cancel(&r.alarm)
		delete(t.tracked, r.key)
	}
}

func (t *transport) leftBeneath(r *request) {
	r.beneath = false
	t.reportIfDue(r)
}

func (t *transport) reportIfDue(r *request) {
	if r.expired && !r.beneath && t.tracked[r.key] == r {
		t.untrack(r)
		t.inbox.Push(r.report)
	}
}

func (t *transport) receiveLoop() {
	var frames [16][mad.Size]byte
	var packets [len(frames)]mad.Packet
	for err := error(nil); err == nil; {
		for i := range packets {
			packets[i] = mad.Packet{Data: frames[i][:]}
		}
		var n int
		n, err = t.Transport.Recv(packets[:])
		t.mu.Lock()
		for _, p := range packets[:n] {
			t.arrive(p)
		}
		if t.err = err; err != nil {
			t.clock.Stop()
		}
		t.changed.Broadcast()
		t.mu.Unlock()
	}
}

func (t *transport) arrive(p mad.Packet) {
	h, err := mad.ParseHeader(p.Data)
	endsTracking := err == nil && (p.TimedOut || h.IsResponse())
	p.Data = slices.Clone(p.Data)
	if r := t.tracked[keyOf(h)]; r != nil && endsTracking {
		if p.TimedOut && r.beneath {
			r.report, r.expired = p, true
		}
		defer t.leftBeneath(r)
	}
	if p.TimedOut {
		return
	}
	f := t.config.roll(t.inDice)
	if !t.OffloadsRMPP() { // where a message cut short would pass for a whole one
		p.Data = p.Data[:int(f.cut*float64(len(p.Data)))]
	}
	for range f.copies {
		t.after(f.delay, func() {
			if t.inbox.Len() > maxQueued {
				return
			}
			if endsTracking {
				t.untrack(t.tracked[keyOf(h)])
			}
			t.inbox.Push(p)
		})
	}
}

func (t *transport) Recv(packets []mad.Packet) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.err == nil && t.inbox.Len() == 0 && len(packets) > 0 {
		t.changed.Wait()
	}
	if t.err != nil {
		return 0, t.err
	}
	n := min(len(packets), t.inbox.Len())
	for i := range n {
		p := t.inbox.Pop()
		p.Data = append(packets[i].Data[:0], p.Data...)
		packets[i] = p
	}
	return n, nil
}

// Close loses the packets that are still delayed.
func (t *transport) Close() error {
	err := t.Transport.Close()
	t.loops.Wait()
	return err
}
