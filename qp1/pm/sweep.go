package pm

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// An agent is slow firmware with a short queue.
	maxPerAgent = 4
	// A port has room for 512 received packets, which all its users share.
	maxOutstanding = 500
	portSelectAt   = dataAt + 1
)

// ReadConfig sets up [Client.ReadAll]. Its zero value reads [AllCounters].
type ReadConfig struct {
	// Window is the most requests in flight that are not overdue: the service's by
	// default. One node has at most 4 outstanding, and all together 500.
	Window int
	// ErrorsOnly reads just the error counters. A switch that can sum its ports is asked for
	// the sum first: if that is zero, so is every port asked for, whether it exists or not.
	ErrorsOnly bool
	// Details also reads the [DetailCounters], with up to three more requests for each port, and no sums.
	Details bool
}

// A Result is the reading of one port, or why there is none.
type Result struct {
	Counters
	Err error
}

// ReadAll reads many ports at once. It yields one result for each, with its
// index in ports, in any order; if ctx ends, the rest come with its error.
//
// Silent nodes wait out their timeouts side by side, and one timeout stands for
// all the ports of a silent switch. All that are left fail with [mad.ErrTimeout] if
// nothing answers any more, not even the local port.
func (c *Client) ReadAll(ctx context.Context, ports []Port, config ReadConfig) iter.Seq2[int, Result] {
	return func(yield func(int, Result) bool) {
		s := sweep{client: c, ports: ports, wanted: mainCounters}
		if config.ErrorsOnly {
			s.wanted, s.sumFirst = span(SymbolErrors, QP1Dropped), true
		}
		if config.Details {
			s.wanted, s.sumFirst = s.wanted|detailCounters, false
		}
		if config.Window <= 0 {
			config.Window = c.service.Config().Window
		}
		s.calls = paced.New(c.service, paced.Config[request]{
			Policy: *c.general.Policy(),
			Limits: pace.Limits{PerNode: maxPerAgent, Total: maxOutstanding, FirstWindow: config.Window, MaxWindow: config.Window},
			Encode: s.encode, EncodePing: s.encodePing,
		})
		defer s.calls.Close()
		s.start(c.routes(ctx, ports))
		for {
			for s.finished.Len() > 0 {
				if r := s.finished.Pop(); !yield(r.index, r.Result) {
					return
				}
			}
			answer, ok := s.calls.Next(ctx)
			if !ok {
				return
			}
			s.receive(answer)
		}
	}
}

// A sweep is one run of ReadAll.
type sweep struct {
	client   *Client
	ports    []Port
	wanted   counterSet
	sumFirst bool
	calls    *paced.Pipeline[request]
	finished ring.Queue[*reading]
}

// An agent is the state of one LID in a sweep.
type agent struct {
	lid      mad.LID
	addr     mad.Addr
	can      abilities
	known    bool  // whether can is set
	summed   bool  // whether it was asked for the sum of its ports
	waiting  []int // indexes of the ports not yet asked for
	inFlight int
	answers  int
}

type reading struct {
	Result
	index   int        // in ports, or sumIndex
	refused counterSet // details that this port lacks
}

type request struct {
	agent   *agent
	attr    mad.AttrID
	reading *reading   // nil for ClassPortInfo
	take    counterSet // from the answer
	answers int        // that the agent had given before
}

func (s *sweep) start(routeTo func(mad.LID) route) {
	var agents []*agent
	byLID := map[mad.LID]*agent{}
	for i, port := range s.ports {
		to := routeTo(port.LID)
		if err := cmp.Or(port.check(), to.err); err != nil {
			s.fail(i, err)
			continue
		}
		a := byLID[port.LID]
		if a == nil {
			a = &agent{lid: port.LID, addr: to.addr}
			a.can, a.known = s.client.recall(a.lid)
			agents, byLID[a.lid] = append(agents, a), a
		}
		a.waiting = append(a.waiting, i)
	}
	for _, a := range agents {
		if a.known {
			s.feed(a)
		} else {
			s.submit(request{agent: a, attr: wire.AttrClassPortInfo})
		}
	}
}

// feed queues an agent's ports, but only for one until it has shown that it is there.
func (s *sweep) feed(a *agent) {
	if a.inFlight > 0 || s.askSum(a) {
		return
	}
	for len(a.waiting) > 0 && (a.inFlight == 0 || a.answers > 0) {
		r := &reading{index: a.waiting[0]}
		a.waiting = a.waiting[1:]
		s.advance(a, r)
	}
}

// advance asks for what a reading still lacks, or finishes it.
func (s *sweep) advance(a *agent, r *reading) {
	switch plan := a.can.plan(s.wanted &^ r.supported); {
	case plan.extended != 0:
		s.submit(request{agent: a, attr: wire.AttrPortCountersExtended, reading: r, take: plan.extended})
	case plan.basic != 0:
		s.submit(request{agent: a, attr: wire.AttrPortCounters, reading: r, take: plan.basic})
	case r.index == sumIndex:
		s.shareSum(a, r.Counters)
	default:
		if !s.askDetails(a, r) {
			s.finished.Push(r)
		}
	}
}

func (s *sweep) submit(r request) {
	r.answers = r.agent.answers
	r.agent.inFlight++
	s.calls.Submit(r, pace.Destination{Node: pace.Node{ID: uint64(r.agent.lid)}})
}

func (s *sweep) encode(r *request, get *[mad.Size]byte) (mad.Addr, error) {
	*get = encode(mad.Get, r.attr)
	if r.isSum() {
		get[portSelectAt] = allPorts
	} else if r.reading != nil {
		get[portSelectAt] = s.ports[r.reading.index].Number
	}
	return r.agent.addr, nil
}

func (s *sweep) encodePing(answered *request, get *[mad.Size]byte) (mad.Addr, error) {
	*get = encode(mad.Get, wire.AttrClassPortInfo)
	if answered != nil {
		return answered.agent.addr, nil
	}
	local := s.client.general.Port()
	var gid mad.GID
	if local.NeedsGRH {
		gid = local.GID
	}
	return s.client.general.Addr(local.LID, 0, gid), nil
}

func (s *sweep) receive(answer mad.Result[request]) {
	r, a, err := answer.Tag, answer.Tag.agent, answer.Err
	a.inFlight--
	refused := isRefusal(err)
	if refused || err == nil {
		a.answers++
	}
	switch {
	case err == nil:
		err = s.decode(r, answer.Response.Bytes()[dataAt:])
		answer.Response.Release()
	case refused && r.isSum():
		r.reading, err = nil, nil // its ports are asked one by one
	case unsupported(err) && r.attr == wire.AttrClassPortInfo:
		s.learn(a, abilitiesOf(new(wire.ClassPortInfo)))
		err = nil
	case unsupported(err) && r.attr == wire.AttrPortCountersExtended:
		s.learn(a, abilities{basic: a.can.basic, details: a.can.details}) // it claimed more than it has
		err = nil
	}
	if err != nil && !s.lacksDetails(r, err) {
		s.giveUp(r, err)
	} else if r.reading != nil {
		s.advance(a, r.reading)
	}
	s.feed(a)
}

func (s *sweep) decode(r request, data []byte) (err error) {
	switch r.attr {
	case wire.AttrClassPortInfo:
		var info wire.ClassPortInfo
		if err = info.Decode(data); err == nil {
			s.learn(r.agent, abilitiesOf(&info))
		}
		return err
	case wire.AttrPortCounters:
		var counters wire.PortCounters
		err = counters.Decode(data)
		r.reading.storeBasic(r.take, &counters)
	case wire.AttrPortXmitDiscardDetails:
		var counters wire.PortXmitDiscardDetails
		err = counters.Decode(data)
		r.reading.storeDiscardDetails(&counters)
	case wire.AttrPortRcvErrorDetails:
		var counters wire.PortRcvErrorDetails
		err = counters.Decode(data)
		r.reading.storeRcvErrorDetails(&counters)
	case wire.AttrPortExtendedSpeedsCounters:
		var counters wire.PortExtendedSpeedsCounters
		err = counters.Decode(data)
		r.reading.storeFEC(&counters)
	default:
		var counters wire.PortCountersExtended
		err = counters.Decode(data)
		r.reading.storeExtended(r.take, &counters)
	}
	if r.reading.Time.IsZero() { // the first answer has the traffic, whose rate needs the time most
		r.reading.Time = time.Now()
	}
	return err
}

func (s *sweep) learn(a *agent, can abilities) {
	a.can, a.known = can, true
	s.client.remember(a.lid, can)
}

// giveUp fails a request's port, and the agent's other ports too unless it has answered anything since.
func (s *sweep) giveUp(r request, err error) {
	a := r.agent
	if r.reading != nil && !r.isSum() {
		s.fail(r.reading.index, err)
	}
	if a.known && a.answers > r.answers {
		return
	}
	s.client.forget(a.lid)
	for _, index := range a.waiting {
		s.fail(index, err)
	}
	a.waiting = nil
}

func (s *sweep) fail(index int, err error) {
	err = fmt.Errorf("read the counters of %v: %w", s.ports[index], err)
	s.finished.Push(&reading{Result: Result{Err: err}, index: index})
}
