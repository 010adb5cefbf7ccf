package endpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/madstack/madstack/verbs"
)

// flushTimeout keeps a device that has died from holding up Close.
const flushTimeout = 5 * time.Second

// carry serves the connection until it breaks or ends, and returns why.
func (s *session) carry() error {
	var pump sync.WaitGroup
	defer pump.Wait()
	pump.Go(func() {
		for s.carrying.Err() == nil {
			s.breakOnError(s.completeNext(s.carrying))
		}
	})
	ticker := time.NewTicker(s.config.CheckInterval)
	defer ticker.Stop()
	for s.carrying.Err() == nil {
		if s.side.replaced() {
			s.breakOff(errors.New("the peer has moved to another path"))
		}
		select {
		case <-s.carrying.Done():
		case <-s.conn.Done():
			s.breakOff(fmt.Errorf("the connection was lost: %s", s.conn.Err().Error())) // unwrapped: the session goes on
		case r := <-s.side.requests():
			s.side.outdates(r)
		case <-ticker.C:
			s.breakOnError(s.check())
		}
	}
	return context.Cause(s.carrying)
}

func (s *session) breakOnError(err error) {
	if err != nil {
		s.breakOff(err)
	}
}

// check finds a dead port, or with an empty message a dead path, while nothing is being sent.
func (s *session) check() error {
	if _, err := s.queue.port.active(s.carrying, s.queue.device); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sound() && s.queue.sends.posted == 0 {
		return s.queue.send(nil)
	}
	return nil
}

// completeNext waits for one completion and accounts for it. It fails only if none comes.
func (s *session) completeNext(ctx context.Context) error {
	c, err := s.queue.cq.Wait(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wake()
	message, sent := s.queue.complete(c)
	ok := c.Status == verbs.StatusSuccess
	switch {
	case len(message) == 0:
	case sent && ok:
		s.unconfirmed--
	case sent:
		s.failed = append(s.failed, bytes.Clone(message))
	default:
		s.inbox, s.heard = append(s.inbox, bytes.Clone(message)), true
	}
	if !ok && s.sound() {
		s.breakOff(fmt.Errorf("%v: %w", s.status.Port, c.Err()))
	}
	s.replenish()
	return nil
}

// flush moves the QP to the error state, and accounts for all its work.
func (s *session) flush(cause error) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	s.mu.Lock() // and so waits for a Send that is posting
	defer s.mu.Unlock()
	q := s.queue
	err := q.qp.Fail()
	for err == nil && q.busy() {
		s.mu.Unlock()
		err = s.completeNext(ctx)
		s.mu.Lock()
	}
	if err != nil {
		s.failed = append(s.failed, q.abandon()...)
		s.cleanupErr = errors.Join(s.cleanupErr, fmt.Errorf("flush QP %v: %w", s.status.QP, err))
		s.dropQueue()
	}
	if len(s.failed) > 0 {
		s.flushed = &FlushedError{Messages: s.failed, Cause: cause}
	}
	s.failed, s.unconfirmed = nil, 0
	s.wake()
}
