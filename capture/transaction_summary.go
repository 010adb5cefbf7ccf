package capture

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
)

// A Tally sums up the transactions of one class and attribute.
type Tally struct {
	Class        mad.Class
	Attr         mad.AttrID
	Transactions int
	Outcomes     map[Outcome]int
	// Refused counts the complete ones whose status is not zero.
	Refused                              int
	Retries, Duplicates, Retransmissions int
	// TotalLatency and MaxLatency are of the complete ones.
	TotalLatency, MaxLatency time.Duration
}

// A Summary tallies transactions. Its zero value is ready for use.
type Summary struct {
	tallies map[topic]*Tally
}

type topic struct {
	class mad.Class
	attr  mad.AttrID
}

// Add counts one transaction.
func (s *Summary) Add(t Transaction) {
	key := topic{t.Header.Class, t.Header.Attr}
	if s.tallies == nil {
		s.tallies = map[topic]*Tally{}
	}
	if s.tallies[key] == nil {
		s.tallies[key] = &Tally{Class: key.class, Attr: key.attr, Outcomes: map[Outcome]int{}}
	}
	tally := s.tallies[key]
	tally.Transactions++
	tally.Outcomes[t.Outcome]++
	tally.Retries += t.Retries
	tally.Duplicates += t.Duplicates
	tally.Retransmissions += t.Request.Retransmissions + t.Answer.Retransmissions
	tally.TotalLatency, tally.MaxLatency = tally.TotalLatency+t.Latency, max(tally.MaxLatency, t.Latency)
	if t.Outcome == Complete && t.Status != 0 {
		tally.Refused++
	}
}

// Tallies returns a copy of the tallies, in order of class and attribute.
func (s *Summary) Tallies() []Tally {
	var tallies []Tally
	for _, tally := range s.tallies {
		tallies = append(tallies, *tally)
		tallies[len(tallies)-1].Outcomes = maps.Clone(tally.Outcomes)
	}
	slices.SortFunc(tallies, func(a, b Tally) int { return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Attr, b.Attr)) })
	return tallies
}
