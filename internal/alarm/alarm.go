// Package alarm folds any number of deadlines into one timer.
package alarm

import (
	"container/heap"
	"sync"
	"time"
)

// An Alarm is one deadline. It lives inside its owner, so setting it allocates nothing.
type Alarm[T any] struct {
	Owner T
	at    time.Time
	order uint64 // breaks ties, so that runs in virtual time repeat
	place int    // in the heap, from 1; 0 while not set
}

// RingsBy reports whether a is set for t or earlier.
func (a *Alarm[T]) RingsBy(t time.Time) bool { return a.place != 0 && !a.at.After(t) }

// A Clock rings alarms. Its methods must be called with its lock held.
type Clock[T any] struct {
	lock    sync.Locker
	ring    func(owner T, now time.Time)
	pending schedule[T]
	count   uint64
	timer   *time.Timer
	armed   time.Time // zero while the timer is idle
	stopped bool
}

// NewClock returns a clock that calls ring, with lock held, as each alarm falls due.
func NewClock[T any](lock sync.Locker, ring func(owner T, now time.Time)) *Clock[T] {
	return &Clock[T]{lock: lock, ring: ring}
}

// Set makes a ring at the given time, in place of any earlier setting.
func (c *Clock[T]) Set(a *Alarm[T], at time.Time) {
	c.count++
	a.at, a.order = at, c.count
	if a.place == 0 {
		heap.Push(&c.pending, a)
	} else {
		heap.Fix(&c.pending, a.place-1)
	}
	c.arm(at)
}

// Cancel unsets a. The timer is left to fire in vain, which costs less than moving it.
func (c *Clock[T]) Cancel(a *Alarm[T]) {
	if a.place != 0 {
		heap.Remove(&c.pending, a.place-1)
	}
}

// Stop silences the clock for good.
func (c *Clock[T]) Stop() {
	c.stopped = true
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *Clock[T]) arm(at time.Time) {
	if c.stopped || !c.armed.IsZero() && !at.Before(c.armed) {
		return
	}
	c.armed = at
	if c.timer == nil {
		c.timer = time.AfterFunc(time.Until(at), c.fire)
	} else {
		c.timer.Reset(time.Until(at))
	}
}

func (c *Clock[T]) fire() {
	c.lock.Lock()
	defer c.lock.Unlock()
	now := time.Now()
	for !c.stopped && len(c.pending) > 0 && c.pending[0].RingsBy(now) {
		due := c.pending[0]
		c.Cancel(due)
		c.ring(due.Owner, now)
	}
	c.armed = time.Time{}
	if len(c.pending) > 0 {
		c.arm(c.pending[0].at)
	}
}

type schedule[T any] []*Alarm[T]

func (s schedule[T]) Len() int { return len(s) }

func (s schedule[T]) Less(i, j int) bool {
	if order := s[i].at.Compare(s[j].at); order != 0 {
		return order < 0
	}
	return s[i].order < s[j].order
}

func (s schedule[T]) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i+1, j+1
}

func (s *schedule[T]) Push(x any) {
	a := x.(*Alarm[T])
	*s = append(*s, a)
	a.place = len(*s)
}

func (s *schedule[T]) Pop() any {
	last := len(*s) - 1
	a := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	a.place = 0
	return a
}
