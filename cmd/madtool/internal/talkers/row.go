package talkers

import (
	"slices"
	"time"

	"github.com/madstack/madstack/capture"
)

// A Row counts what one source asked about one attribute.
type Row struct {
	Key
	// Destinations were asked, and Silent are those of them that let a request time out.
	Destinations, Silent Peers
	// Requests is the sum of the five counts below it. Retries are their repeats.
	Requests, Retries int

	Answered int // in whole, whatever the status
	Timeouts int
	Pending  int // unanswered, but not followed for long enough to have timed out
	Broken   int // RMPP transfers that were aborted or lack segments
	OneWay   int // these await no answer

	Refused         int // answered with a status that is not zero, or with a REJ
	Unasked         int // answers whose requests are not in the capture
	Retransmissions int // of RMPP segments
	// TotalLatency and MaxLatency are of the answered requests.
	TotalLatency, MaxLatency time.Duration
}

func (r *Row) sent() int { return r.Requests + r.Retries }

// count adds a transaction, which is overdue if its answer has had time to come.
func (r *Row) count(t *capture.Transaction, overdue bool) {
	r.Destinations.add(address(t.Responder))
	r.Retries += t.Retries
	r.Retransmissions += t.Request.Retransmissions + t.Answer.Retransmissions
	switch t.Outcome {
	case capture.Unasked:
		r.Unasked++
		return
	case capture.Complete:
		r.Answered++
		r.TotalLatency, r.MaxLatency = r.TotalLatency+t.Latency, max(r.MaxLatency, t.Latency)
		if t.Status != 0 || t.Rejected {
			r.Refused++
		}
	case capture.Unanswered:
		if overdue || t.Retries > 0 {
			r.Timeouts++
			r.Silent.add(address(t.Responder))
		} else {
			r.Pending++
		}
	case capture.Incomplete, capture.Aborted:
		r.Broken++
	case capture.OneWay:
		r.OneWay++
	}
	r.Requests++
}

func (r *Row) merge(other *Row) {
	r.Destinations.merge(other.Destinations)
	r.Silent.merge(other.Silent)
	r.Requests += other.Requests
	r.Retries += other.Retries
	r.Answered += other.Answered
	r.Timeouts += other.Timeouts
	r.Pending += other.Pending
	r.Broken += other.Broken
	r.OneWay += other.OneWay
	r.Refused += other.Refused
	r.Unasked += other.Unasked
	r.Retransmissions += other.Retransmissions
	r.TotalLatency, r.MaxLatency = r.TotalLatency+other.TotalLatency, max(r.MaxLatency, other.MaxLatency)
}

const maxPeers = 4

// Peers are the first few addresses of a set.
type Peers struct {
	First []capture.Endpoint
	More  bool // the set has others
}

func (p *Peers) add(e capture.Endpoint) {
	switch {
	case slices.Contains(p.First, e):
	case len(p.First) == maxPeers:
		p.More = true
	default:
		p.First = append(p.First, e)
	}
}

func (p *Peers) merge(other Peers) {
	for _, e := range other.First {
		p.add(e)
	}
	p.More = p.More || other.More
}
