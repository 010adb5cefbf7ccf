package mad_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

var (
	firstSeed    = flag.Uint64("seed", 1, "the first seed of TestSimulation")
	transactions = flag.Int64("transactions", 20_000, "how many calls TestSimulation makes, at least")
)

// TestSimulation runs small worlds in virtual time, one for each seed, until it has made enough calls.
func TestSimulation(t *testing.T) {
	var total tally
	seed := *firstSeed
	for ; total.calls.Load() < *transactions && !t.Failed(); seed++ {
		fmt.Println("seed", seed) // not t.Log, which a panic in the service's goroutines would lose
		synctest.Test(t, func(t *testing.T) {
			w := &world{T: t, seed: seed, tally: &total}
			defer w.nameSeedOnFailure()
			w.run()
		})
	}
	t.Logf("seeds %d to %d: %d calls, of which %d succeeded; %d retries, %d resends after BUSY, %d duplicates reclaimed, %d ABORTs, %d stuck writes",
		*firstSeed, seed-1, total.calls.Load(), total.succeeded.Load(), total.retries, total.resends, total.duplicates, total.aborts, total.stuck.Load())
	if *transactions > 10_000 && min(total.retries, total.resends, total.duplicates, total.aborts, total.stuck.Load()) == 0 {
		t.Error("some faults never happened")
	}
}

type tally struct {
	calls, succeeded                     atomic.Int64
	retries, resends, duplicates, aborts uint64
	stuck                                atomic.Uint64
}

// A world is one responder and several clients on bad links.
type world struct {
	*testing.T
	seed      uint64
	tally     *tally
	network   madtest.Network
	responder *mad.Service
	// In a patient world nothing is cancelled or closed and tries abound, so every call must succeed.
	patient bool
	timeout time.Duration
}

func (w *world) nameSeedOnFailure() {
	if w.Failed() {
		w.Logf("repeat with: go test ./mad -run Simulation -seed %d -transactions 1 -count 100", w.seed)
	}
}

// guard runs part of the world, and turns a panic such as ErrStale into a failure that has a seed.
func (w *world) guard(part func()) func() {
	return func() {
		defer func() {
			if cause := recover(); cause != nil {
				w.Errorf("panic: %v", cause)
			}
		}()
		part()
	}
}

func (w *world) run() {
	dice := rand.New(rand.NewPCG(w.seed, 0))
	w.patient, w.timeout = dice.IntN(3) == 0, time.Duration(1+dice.IntN(50))*time.Millisecond
	services := make([]*mad.Service, 3+dice.IntN(6))
	var actors sync.WaitGroup
	for i := range services {
		services[i] = w.newService(mad.LID(i+1), dice)
		if !w.patient && dice.IntN(5) == 0 {
			lifetime := w.someTime(dice) * 20
			actors.Go(w.guard(func() {
				time.Sleep(lifetime)
				began := time.Now()
				_ = services[i].Close() // its callers may rightly hold responses at this moment
				if took := time.Since(began); took > time.Second {
					w.Errorf("Close took %v", took)
				}
			}))
		}
	}
	w.responder = services[0]
	if _, err := w.responder.Handle(saRoute, newOracle(w, dice.Uint64()).serve); err != nil {
		w.check(err)
	}
	for _, s := range services[1:] {
		for range 1 + dice.IntN(4) {
			c := &caller{w, s, rand.New(rand.NewPCG(dice.Uint64(), 0))}
			actors.Go(w.guard(c.run))
		}
	}
	w.await(&actors)
	w.finish(services)
}

// await fails the test, where a call that never completes would end it in a deadlock.
func (w *world) await(actors *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		actors.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(24 * time.Hour):
		w.Errorf("seed %d: a call never completed", w.seed)
	}
}

func (w *world) finish(services []*mad.Service) {
	time.Sleep(time.Hour) // every transfer and late reply ends by itself, with no help from Close
	for i, s := range services {
		if held := s.Pool().Held(); len(held) > 0 {
			w.Errorf("LID %d still holds %+v", i+1, held)
		}
		if s.Err() == nil {
			if left := s.Leftovers(); left != "" {
				w.Errorf("LID %d is idle, but has %s", i+1, left)
			}
			if err := s.Close(); err != nil {
				w.Error(err)
			}
		}
		stats := s.Stats()
		w.tally.retries += stats.Retries
		w.tally.resends += stats.Resends
		w.tally.duplicates += stats.Drops[mad.DropDuplicate]
		w.tally.aborts += stats.RMPPSent[rmpp.Abort]
	}
}

func (w *world) someTime(dice *rand.Rand) time.Duration {
	return time.Duration(dice.Int64N(int64(w.timeout)<<dice.IntN(3))) >> dice.IntN(8)
}

func (w *world) newService(lid mad.LID, dice *rand.Rand) *mad.Service {
	chance := func(most float64) float64 { return float64(dice.IntN(2)) * dice.Float64() * most }
	faults := fault.Config{
		Drop: chance(0.15), Duplicate: chance(0.3), Reorder: chance(0.3), Truncate: chance(0.05),
		Delay: time.Duration(chance(float64(w.timeout) / 10)), Seed: dice.Uint64(),
	}
	config := mad.Config{Timeout: w.timeout, Tries: 1000, Pool: mad.PoolConfig{Debug: dice.IntN(10) == 0}}
	config.RMPP = rmpp.Config{Window: 1 << dice.IntN(8), Stall: time.Minute, Total: 30 * time.Minute}
	if !w.patient {
		faults.Drop, faults.Delay = chance(0.4), time.Duration(chance(float64(w.timeout)))
		config.Tries, config.RMPP.Stall = 1+dice.IntN(5), 50*time.Millisecond<<dice.IntN(6)
		config.Workers, config.Limits = 1+dice.IntN(4), mad.Limits{Backlog: 1 << dice.IntN(8), Transfers: 1 << dice.IntN(6)}
	}
	config.Logger = slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelError}))
	audited := &auditor{
		Transport: fault.Wrap(w.network.Attach(lid), faults), world: w, slowness: time.Duration(chance(1e5)), closed: make(chan struct{}),
	}
	if dice.IntN(3) == 0 {
		audited.sticksAfter, audited.stuckFor = 1+dice.IntN(200), w.someTime(dice)*20
		if !w.patient && dice.IntN(2) == 0 {
			audited.stuckFor = 30 * time.Minute
		}
	}
	return mad.NewService(audited, config)
}

// Write takes a service's log of panics, which it would otherwise survive.
func (w *world) Write(record []byte) (int, error) {
	w.Errorf("%s", record)
	return len(record), nil
}

// check accepts only the errors that the service promises.
func (w *world) check(err error) {
	_, promised := errors.AsType[*rmpp.Error](err)
	if errors.Is(err, mad.StatusUnsupportedAttr) {
		promised = w.responder.Err() != nil // its port then refuses in its place
	}
	for _, known := range []error{mad.ErrTimeout, mad.ErrClosed, mad.StatusBusy, context.DeadlineExceeded} {
		promised = promised || errors.Is(err, known)
	}
	if !promised || w.patient {
		w.Errorf("unexpected error (patient: %v): %v", w.patient, err)
	}
}

func (w *world) completed(err error) {
	if w.tally.calls.Add(1); err == nil {
		w.tally.succeeded.Add(1)
	} else {
		w.check(err)
	}
}

// An auditor holds the service to the kernel's rules, on a link that may be slow to take packets,
// and may take none for a while.
type auditor struct {
	mad.Transport
	world    *world
	slowness time.Duration

	sticksAfter int // writes
	stuckFor    time.Duration
	closed      chan struct{}
}

func (a *auditor) Close() error {
	close(a.closed)
	return a.Transport.Close()
}

func (a *auditor) Send(packets []mad.Packet) (int, error) {
	for _, p := range packets {
		h := header(p)
		if tracked := !h.IsResponse() && !rmpp.IsActive(p.Data) && h.Method != mad.Send; tracked != (p.Timeout > 0) {
			a.world.Errorf("%v %+v was written with timeout %v", h.Method, rmpp.ParseHeader(p.Data), p.Timeout)
		}
	}
	time.Sleep(a.slowness)
	if a.sticksAfter--; a.sticksAfter == 0 {
		a.world.tally.stuck.Add(1)
		select {
		case <-time.After(a.stuckFor):
		case <-a.closed:
		}
	}
	n, err := a.Transport.Send(packets)
	if errors.Is(err, mad.ErrDuplicateTID) {
		a.world.Errorf("TID %v was resent while it was still tracked", header(packets[n]).TID)
	}
	return n, err
}

// A caller makes calls of every kind, one after the other.
type caller struct {
	*world
	service *mad.Service
	dice    *rand.Rand
}

func (c *caller) run() {
	for i := 0; i < 12 && (i == 0 || c.service.Err() == nil); i++ {
		ctx, cancel := context.WithCancel(context.Background())
		if !c.patient && c.dice.IntN(4) == 0 {
			cancel()
			ctx, cancel = context.WithTimeout(context.Background(), c.someTime(c.dice))
		}
		[]func(context.Context){c.do, c.do, c.stream, c.pipeline, c.send}[c.dice.IntN(5)](ctx)
		cancel()
	}
}

// timed returns a check that a wait has ended by its deadline, and has not sat out a link that stays stuck.
func (c *caller) timed(ctx context.Context) (check func()) {
	began := time.Now()
	return func() {
		deadline, limited := ctx.Deadline()
		if took := time.Since(began); limited && took > 0 && time.Now().After(deadline) || !c.patient && took > 10*time.Minute {
			c.Errorf("a wait took %v (with a deadline: %t)", took, limited)
		}
	}
}

func (c *caller) Resend(response []byte, to mad.Addr, resent int) (mad.Addr, time.Duration, bool) {
	return to, c.timeout, response[5] == byte(mad.StatusBusy) && (c.patient || resent < 2)
}

func (c *caller) verify(q question, response mad.Buf, err error) {
	if c.completed(err); err != nil {
		if response.Valid() {
			c.Errorf("a response came with %v", err)
		}
		return
	}
	defer response.Release()
	if c.dice.IntN(20) == 0 {
		time.Sleep(c.timeout) // its duplicates arrive meanwhile, and must not touch it
	}
	if err := q.checkAnswer(response.Bytes(), true); err != nil {
		c.Error(err)
	}
}

func (c *caller) do(ctx context.Context) {
	q := newQuestion(c.dice)
	onTime := c.timed(ctx)
	response, err := c.service.Do(ctx, server, q.encode(), &mad.Policy{Resender: c})
	onTime()
	c.verify(q, response, err)
}

func (c *caller) send(ctx context.Context) {
	q := newQuestion(c.dice)
	q.method = mad.Send
	defer c.timed(ctx)()
	c.completed(c.service.Send(ctx, server, q.encode()))
}

func (c *caller) stream(ctx context.Context) {
	q := newQuestion(c.dice)
	q.method, q.extra, q.size = mad.GetTable, 0, c.dice.IntN(30_000)>>c.dice.IntN(8)
	stream := c.service.Stream(ctx, server, q.encode(), &mad.Policy{Resender: c})
	defer stream.Close()
	var got []byte
	var err error
	for chunk := make([]byte, 1+c.dice.IntN(4000)); err == nil && c.dice.IntN(50) > 0; {
		var n int
		onTime := c.timed(ctx)
		n, err = stream.Read(chunk)
		onTime()
		got = append(got, chunk[:n]...)
		time.Sleep(c.someTime(c.dice))
	}
	whole := errors.Is(err, io.EOF)
	if wrong := q.checkAnswer(got, whole); wrong != nil {
		c.Error(wrong)
	}
	if whole {
		err = nil
	}
	c.completed(err)
}

func (c *caller) pipeline(ctx context.Context) {
	p := mad.NewPipeline[question](c.service, mad.PipelineConfig{
		Policy: mad.Policy{Resender: c}, Window: 1 << c.dice.IntN(7), Overdue: c.timeout / 2 * time.Duration(c.dice.IntN(2)),
	})
	defer p.Close()
	open := map[question]bool{}
	for range c.dice.IntN(100) {
		q := newQuestion(c.dice)
		open[q] = true
		p.Submit(server, q.encode(), q)
	}
	next := func() (mad.Result[question], bool) {
		defer c.timed(ctx)()
		return p.Next(ctx)
	}
	for result, ok := next(); ok; result, ok = next() {
		if !open[result.Tag] {
			c.Errorf("%v completed twice", result.Tag)
		}
		delete(open, result.Tag)
		c.verify(result.Tag, result.Response, result.Err)
		if c.dice.IntN(500) == 0 {
			return
		}
	}
	if len(open) > 0 {
		c.Errorf("%d requests of a pipeline never completed", len(open))
	}
}
