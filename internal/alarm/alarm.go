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

	at         time.Duration // since its clock began
	order      uint64        // breaks ties, so that runs in virtual time repeat
	prev, next *Alarm[T]     // while in the line
	place      int           // while in the heap, from 1
}

func (a *Alarm[T]) before(other *Alarm[T]) bool {
	return a.at < other.at || a.at == other.at && a.order < other.order
}

// A Clock rings alarms. Its methods must be called with its lock held.
//
// Most deadlines are set in order and cancelled soon. Those join a line, at a
// constant cost, and only the others a heap.
type Clock[T any] struct {
	lock  sync.Locker
	ring  func(owner T, now time.Time)
	began time.Time

	line   Alarm[T] // the head of a circular list
	others schedule[T]
	count  uint64

	timer   *time.Timer
	armed   bool
	armedAt time.Duration
	stopped bool
}

// NewClock returns a clock that calls ring, with lock held, as each alarm falls due.
func NewClock[T any](lock sync.Locker, ring func(owner T, now time.Time)) *Clock[T] {
	c := &Clock[T]{lock: lock, ring: ring, began: time.Now()}
	c.line.prev, c.line.next = &c.line, &c.line
	return c
}

// Set makes a ring at the given time, in place of any earlier setting.
func (c *Clock[T]) Set(a *Alarm[T], at time.Time) {
	c.Cancel(a)
	c.count++
	a.at, a.order = at.Sub(c.began), c.count
	last := c.line.prev
	if last != &c.line && a.at < last.at {
		// One distant deadline must not keep all the usual ones out of the line.
		c.Cancel(last)
		heap.Push(&c.others, last)
		last = c.line.prev
	}
	if last != &c.line && a.at < last.at {
		heap.Push(&c.others, a)
	} else {
		a.prev, a.next, last.next, c.line.prev = last, &c.line, a, a
	}
	c.arm(a.at)
}

// SetBy is Set, unless a will already ring by then. An alarm that is early
// rings in vain, which can cost less than moving it often.
func (c *Clock[T]) SetBy(a *Alarm[T], at time.Time) {
	if a.next == nil && a.place == 0 || at.Sub(c.began) < a.at {
		c.Set(a, at)
	}
}

// Cancel unsets a. The timer is left to fire in vain, which costs less than moving it.
func (c *Clock[T]) Cancel(a *Alarm[T]) {
	if a.next != nil {
		a.prev.next, a.next.prev = a.next, a.prev
		a.prev, a.next = nil, nil
	} else if a.place != 0 {
		heap.Remove(&c.others, a.place-1)
	}
}

// Stop silences the clock for good.
func (c *Clock[T]) Stop() {
	c.stopped = true
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *Clock[T]) arm(at time.Duration) {
	if c.stopped || c.armed && at >= c.armedAt {
		return
	}
	c.armed, c.armedAt = true, at
	if wait := at - time.Since(c.began); c.timer == nil {
		c.timer = time.AfterFunc(wait, c.fire)
	} else {
		c.timer.Reset(wait)
	}
}

// earliest returns nil if no alarm is set.
func (c *Clock[T]) earliest() *Alarm[T] {
	first := c.line.next
	switch {
	case len(c.others) > 0 && (first == &c.line || c.others[0].before(first)):
		return c.others[0]
	case first == &c.line:
		return nil
	}
	return first
}

func (c *Clock[T]) fire() {
	c.lock.Lock()
	defer c.lock.Unlock()
	now := time.Now()
	due := c.earliest()
	for ; due != nil && due.at <= now.Sub(c.began) && !c.stopped; due = c.earliest() {
		c.Cancel(due)
		c.ring(due.Owner, now)
	}
	if c.armed = false; due != nil {
		c.arm(due.at)
	}
}

type schedule[T any] []*Alarm[T]

func (s schedule[T]) Len() int           { return len(s) }
func (s schedule[T]) Less(i, j int) bool { return s[i].before(s[j]) }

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
