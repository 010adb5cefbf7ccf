package verbs

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
)

// QPConfig describes a new QP.
type QPConfig struct {
	// SendCQ and RecvCQ take the completions, and may be the same.
	SendCQ, RecvCQ *CQ
	// MaxSend and MaxRecv are how much work may be outstanding: at least 1 each.
	MaxSend, MaxRecv int
}

// A QP is a reliable connected queue pair.
type QP struct {
	resource
	pd         *PD
	handle     QPHandle
	number     mad.QPN
	state      State // as we last set it: the device may since have failed the QP
	init       cm.InitAttrs
	send, recv workQueue
	pending    map[WorkID]posted // by token
	requests   []Request         // kept between posts, so that they do not allocate
	watch      chan struct{}     // closed to end a Watch
}

// NewQP makes a QP in [StateReset].
func (pd *PD) NewQP(config QPConfig) (*QP, error) {
	c := pd.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := errors.Join(pd.usable(), config.validate(c)); err != nil {
		return nil, err
	}
	handle, number, err := c.device.CreateQP(pd.handle, config.SendCQ.handle, config.RecvCQ.handle, config.MaxSend, config.MaxRecv)
	if err != nil {
		return nil, fmt.Errorf("create QP for %d sends and %d receives: %w", config.MaxSend, config.MaxRecv, err)
	}
	qp := &QP{
		pd: pd, handle: handle, number: number, pending: map[WorkID]posted{},
		send: workQueue{cq: config.SendCQ, depth: config.MaxSend},
		recv: workQueue{cq: config.RecvCQ, depth: config.MaxRecv},
	}
	c.add(&qp.resource, kindQP, "QP", qp.teardown, &pd.resource, &config.SendCQ.resource, &config.RecvCQ.resource)
	qp.name = fmt.Sprintf("QP %d", number)
	return qp, nil
}

func (config QPConfig) validate(c *Context) error {
	if config.SendCQ == nil || config.RecvCQ == nil {
		return errors.New("QPConfig needs both SendCQ and RecvCQ")
	}
	if min(config.MaxSend, config.MaxRecv) < 1 || max(config.MaxSend, config.MaxRecv) > maxCount {
		return fmt.Errorf("QPConfig has MaxSend %d and MaxRecv %d: each must be from 1 to %d", config.MaxSend, config.MaxRecv, maxCount)
	}
	if err := config.SendCQ.usableIn(c); err != nil {
		return err
	}
	return config.RecvCQ.usableIn(c)
}

// Number returns the number by which peers address the QP.
func (qp *QP) Number() mad.QPN { return qp.number }

// State asks the device for the QP's state. A QP that is closed, or that the
// device can no longer describe, is in [StateError].
func (qp *QP) State() State {
	qp.owner.mu.Lock()
	defer qp.owner.mu.Unlock()
	if qp.usable() != nil {
		return StateError
	}
	state, err := qp.owner.device.QPState(qp.handle)
	if err != nil {
		return StateError
	}
	return state
}

// Init takes the QP from RESET to INIT, so that receives can be posted before
// it is connected.
func (qp *QP) Init(attrs cm.InitAttrs) error {
	return qp.locked(func() error {
		if qp.state != StateReset {
			return qp.wrongState("Init", "Reset")
		}
		return qp.modify(StateInit, cm.QPAttrs{Init: attrs})
	})
}

// Connect takes the QP from RESET or INIT to RTS, and suits [cm.Params.Prepare].
// After Init, attrs.Init may be left zero.
//
// An InitiatorDepth or ResponderResources of zero counts as 1, because a read
// on a QP with no depth would wait for ever.
func (qp *QP) Connect(attrs cm.QPAttrs) error {
	attrs.RTS.InitiatorDepth = max(attrs.RTS.InitiatorDepth, 1)
	attrs.RTR.ResponderResources = max(attrs.RTR.ResponderResources, 1)
	return qp.locked(func() error {
		if qp.state != StateReset && qp.state != StateInit {
			return qp.wrongState("Connect", "Reset")
		}
		// The connection may have settled on another partition than Init assumed.
		if qp.state == StateReset || attrs.Init.Port != 0 && attrs.Init != qp.init {
			if err := qp.modify(StateInit, attrs); err != nil {
				return err
			}
		}
		if err := qp.modify(StateRTR, attrs); err != nil {
			return err
		}
		return qp.modify(StateRTS, attrs)
	})
}

// Fail moves the QP to the error state, where its work completes with
// [StatusFlushed]. A QP in RESET has no work, and stays as it is.
func (qp *QP) Fail() error { return qp.locked(qp.fail) }

// Reset returns the QP to RESET from any state, keeping its number. All of its
// work has then completed, flushed if need be, and waits in its CQs.
func (qp *QP) Reset() error {
	return qp.locked(func() error {
		stopErr := qp.stop()
		if err := qp.modify(StateReset, cm.QPAttrs{}); err != nil {
			return errors.Join(stopErr, err)
		}
		return errors.Join(stopErr, qp.flush())
	})
}

// Close destroys the QP. All of its work has then completed, flushed if need
// be, and waits in its CQs.
func (qp *QP) Close() error { return qp.close() }

func (qp *QP) teardown() (bool, error) {
	stopErr := qp.stop()
	if err := qp.owner.device.DestroyQP(qp.handle); err != nil {
		return qp.destroyed(err, stopErr)
	}
	qp.send.cq.wakeAll() // whose other QPs may all have ended
	qp.recv.cq.wakeAll()
	qp.state = StateReset // so that nothing modifies the destroyed QP
	return true, errors.Join(stopErr, qp.flush())
}

func (qp *QP) locked(f func() error) error {
	qp.owner.mu.Lock()
	defer qp.owner.mu.Unlock()
	if err := qp.usable(); err != nil {
		return err
	}
	return f()
}

func (qp *QP) wrongState(call, need string) error {
	return &WrongStateError{QP: qp.number, State: qp.state, Call: call, Need: need}
}

func (qp *QP) modify(to State, attrs cm.QPAttrs) error {
	if err := qp.owner.device.ModifyQP(qp.handle, to, attrs); err != nil {
		return fmt.Errorf("move %s from %v to %v: %w", qp.name, qp.state, to, err)
	}
	if qp.state = to; to == StateInit {
		qp.init = attrs.Init
	}
	return nil
}

// fail also runs when a completion shows that the device has failed the QP by
// itself. Saying so again makes rxe flush the receives posted in the meantime.
func (qp *QP) fail() error {
	if qp.state == StateReset || qp.state == StateError {
		return nil
	}
	return qp.modify(StateError, cm.QPAttrs{})
}

// stop ends the QP's traffic and saves its completions, which some adapters
// purge from the CQ when the QP is reset or destroyed.
func (qp *QP) stop() error {
	qp.unwatch()
	return errors.Join(qp.fail(), qp.drain())
}

func (qp *QP) drain() error {
	if len(qp.pending) == 0 {
		return nil
	}
	return errors.Join(qp.send.cq.drain(), qp.recv.cq.drain())
}
