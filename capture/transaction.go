package capture

import (
	"iter"
	"time"

	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// An Outcome says how a [Transaction] ended. Its value is its name in madtool's output.
type Outcome string

// The outcomes.
const (
	Complete   Outcome = "complete"   // the whole answer came, whatever its status
	Unanswered Outcome = "unanswered" // no part of an answer came
	Incomplete Outcome = "incomplete" // an RMPP transfer lacks segments
	Aborted    Outcome = "aborted"    // by an RMPP STOP or ABORT
	Unasked    Outcome = "unasked"    // an answer whose request is not in the capture
	OneWay     Outcome = "one_way"    // a message that awaits no answer
)

// A Transaction is a request and all that followed from it.
type Transaction struct {
	Frame                int // of its first packet
	Start                time.Time
	Requester, Responder Endpoint
	// Header is that of the request, or of the answer if that is [Unasked].
	Header  mad.Header
	Outcome Outcome
	Status  mad.Status  // of the answer
	Abort   rmpp.Status // of the STOP or ABORT
	// Rejected is set if the answer was the CM's REJ, whose Status is zero.
	Rejected bool
	// Latency runs from the first request to the last missing part of the answer.
	Latency time.Duration
	// Retries counts repeats of the request under the same TID, and Duplicates those of a plain answer.
	Retries, Duplicates int
	Request, Answer     Transfer
}

// A Transfer sums up a message that went by RMPP. It is zero for one that did not.
type Transfer struct {
	// Bytes is the length of the reassembled data, without headers or padding, up to the first gap.
	Bytes int64
	// Segments counts the different segments, and Retransmissions their further copies.
	Segments, Retransmissions int
}

const (
	// quietTime outlasts Linux's retries, after which nothing more can belong to a transaction.
	quietTime = 40 * time.Second
	maxOpen   = 1 << 16
)

// Transactions pairs requests with their answers, CM messages by their IDs and
// all others by TID, and reassembles RMPP. An error in records comes last.
//
// A transaction is yielded once it has been quiet for 40 s of the capture's
// time, or has 65,536 later ones behind it, so memory does not grow with the capture.
func Transactions(records iter.Seq2[Record, error]) iter.Seq2[Transaction, error] {
	return func(yield func(Transaction, error) bool) {
		p := pairer{byKey: map[pairKey]*pairing{}}
		var failure error
		for r, err := range records {
			if failure = err; err != nil {
				break
			}
			for p.isDue(r.Time) {
				if !yield(p.pop(), nil) {
					return
				}
			}
			p.add(&r)
		}
		for p.open.Len() > 0 {
			if !yield(p.pop(), nil) {
				return
			}
		}
		if failure != nil {
			yield(Transaction{}, failure)
		}
	}
}

// A pairKey is what a request and its answer share.
type pairKey struct {
	requester Endpoint
	class     mad.Class
	asked     mad.AttrID // for the CM only
	id        uint64
}

// A pairing is a transaction in progress.
type pairing struct {
	Transaction
	key             pairKey
	request, answer reassembly
	lastSeen        time.Time
	active          bool // its transfer has moved since it joined the queue
}

type pairer struct {
	byKey map[pairKey]*pairing
	open  ring.Queue[*pairing]
}

// isDue reports whether the oldest transaction must go. A long transfer goes to the back instead.
func (p *pairer) isDue(now time.Time) bool {
	for p.open.Len() > 0 {
		oldest := *p.open.Front()
		switch {
		case now.Sub(oldest.lastSeen) > quietTime:
			return true
		case p.open.Len() < maxOpen:
			return false
		case !oldest.active || oldest.Outcome != Incomplete:
			return true
		}
		oldest.active = false
		p.open.Push(p.open.Pop())
	}
	return false
}

func (p *pairer) pop() Transaction {
	t := p.open.Pop()
	if p.byKey[t.key] == t {
		delete(p.byKey, t.key)
	}
	t.Request, t.Answer = t.request.Transfer, t.answer.Transfer
	return t.Transaction
}

func (p *pairer) begin(key pairKey, r *Record, outcome Outcome) *pairing {
	t := &pairing{key: key, lastSeen: r.Time, Transaction: Transaction{
		Frame: r.Frame, Start: r.Time, Requester: r.Source, Responder: r.Destination, Header: r.Header, Outcome: outcome,
	}}
	if outcome == Unasked {
		t.Requester, t.Responder = r.Destination, r.Source
	}
	p.byKey[key] = t
	p.open.Push(t)
	return t
}

// identity is the part of an address that a request's source and its answer's destination surely share.
func identity(e Endpoint, class mad.Class) Endpoint {
	switch {
	case class == mad.ClassSubnDirected:
		return Endpoint{}
	case e.LID != 0:
		return Endpoint{LID: e.LID}
	}
	return Endpoint{GID: e.GID}
}

// find also tries the TID without its top half, which a request captured above the kernel lacks.
func (p *pairer) find(key pairKey) *pairing {
	if t := p.byKey[key]; t != nil {
		return t
	}
	key.id = uint64(uint32(key.id))
	return p.byKey[key]
}

func (p *pairer) add(r *Record) {
	h, requester := r.Header, r.Source
	if h.Class == mad.ClassCM && h.Method == mad.Send {
		p.addCM(r)
		return
	}
	if h.IsResponse() {
		requester = r.Destination
	}
	key := pairKey{requester: identity(requester, h.Class), class: h.Class, id: uint64(h.TID)}
	var segment rmpp.Header
	if rmpp.IsActive(r.MAD) {
		segment = rmpp.ParseHeader(r.MAD)
	}
	switch t := p.find(key); {
	case segment.Type > rmpp.Data:
		if t != nil {
			t.control(r, segment)
		}
	case h.IsResponse():
		if t == nil {
			t = p.begin(key, r, Unasked)
		}
		t.answered(r, segment)
	case t == nil || t.key != key || t.Header != h:
		p.begin(key, r, unansweredOutcome(h)).asked(r, segment, false)
	default:
		t.asked(r, segment, true)
	}
}

func unansweredOutcome(request mad.Header) Outcome {
	if request.Method == mad.Send {
		return OneWay
	}
	return Unanswered
}

func (t *pairing) asked(r *Record, segment rmpp.Header, again bool) {
	t.lastSeen, t.active = r.Time, true
	if segment.Type != rmpp.Data {
		if again {
			t.Retries++
		}
		return
	}
	t.request.add(segment, r.Header.Class)
	if t.Outcome == Complete || t.Outcome == Aborted || t.answer.Segments > 0 {
		return
	}
	if t.Outcome = Incomplete; t.request.whole() {
		t.Outcome = unansweredOutcome(t.Header)
	}
}

func (t *pairing) answered(r *Record, segment rmpp.Header) {
	t.lastSeen, t.active = r.Time, true
	whole := true
	switch {
	case segment.Type == rmpp.Data:
		t.answer.add(segment, r.Header.Class)
		whole = t.answer.whole()
	case segment.Flags&rmpp.Active != 0:
		whole = false // no RMPP header, so it may have been cut to one packet
	case t.Outcome == Complete || t.Outcome == Unasked && r.Frame != t.Frame:
		t.Duplicates++
	}
	if t.Outcome == Complete || t.Outcome == Aborted {
		return
	}
	if t.Status = r.Header.Outcome(); t.Outcome == Unasked {
		return
	}
	if t.Outcome = Incomplete; whole {
		t.Outcome, t.Latency = Complete, r.Time.Sub(t.Start)
	}
}

func (t *pairing) control(r *Record, segment rmpp.Header) {
	t.lastSeen = r.Time
	if (segment.Type == rmpp.Stop || segment.Type == rmpp.Abort) && t.Abort == 0 {
		if t.Abort = segment.Status; t.Outcome != Complete {
			t.Outcome = Aborted
		}
	}
}
