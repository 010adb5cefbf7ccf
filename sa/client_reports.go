package sa

import (
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// reportMemory outlasts an SA's retries of one Report.
	reportMemory = 30 * time.Second
	// copyMemory covers the Reports that one event sends to overlapping subscriptions.
	copyMemory       = 5 * time.Second
	maxRecentReports = 1 << 14
)

// A reportInbox owns the port's Report method while a client has subscriptions.
type reportInbox struct {
	// ownership is held while the handler starts or stops, which mu cannot be.
	ownership    sync.Mutex
	registration *mad.Registration

	mu            sync.Mutex
	subscriptions []*Subscription
	seen          recentCounts[reportIdentity]
	copiesDue     recentCounts[wire.Notice]
}

// A reportIdentity has the notice too, since a restarted SA uses its TIDs again.
type reportIdentity struct {
	from   mad.LID
	tid    mad.TID
	notice wire.Notice
}

func (in *reportInbox) attach(service *mad.Service, s *Subscription) (err error) {
	in.ownership.Lock()
	defer in.ownership.Unlock()
	if in.registration == nil {
		route := mad.Route{Class: mad.ClassSA, Version: classVersion, Methods: mad.Methods(mad.Report)}
		if in.registration, err = service.Handle(route, in.receive); err != nil {
			return err
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.subscriptions = append(in.subscriptions, s)
	return nil
}

func (in *reportInbox) current() []*Subscription {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.subscriptions)
}

func (in *reportInbox) detach(subscriptions ...*Subscription) error {
	in.ownership.Lock()
	defer in.ownership.Unlock()
	in.mu.Lock()
	for _, s := range subscriptions {
		if i := slices.Index(in.subscriptions, s); i >= 0 {
			in.subscriptions = slices.Delete(in.subscriptions, i, i+1)
			close(s.closed)
		}
	}
	unused := len(in.subscriptions) == 0
	in.mu.Unlock()
	if !unused || in.registration == nil {
		return nil
	}
	registration := in.registration
	in.registration = nil
	return registration.Close()
}

func (in *reportInbox) receive(w mad.Responder, r mad.Request) error {
	if r.Header.Attr != wire.AttrNotice {
		return mad.StatusUnsupportedAttr
	}
	var notice wire.Notice
	if err := notice.Decode(r.Data()); err != nil {
		return err
	}
	in.distribute(reportIdentity{r.From.LID, r.Header.TID, notice})
	return wire.Reply(w, notice)
}

func (in *reportInbox) distribute(report reportIdentity) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.seen.take(report, 0) {
		return
	}
	in.seen.set(report, 1, reportMemory)
	if in.copiesDue.take(report.notice, 1) {
		return
	}
	matched := map[noticeFilter]bool{}
	for _, s := range in.subscriptions {
		wanted := false
		for _, f := range s.filters {
			if f.admits(&report.notice) {
				matched[f], wanted = true, true
			}
		}
		if wanted {
			s.deliver(&report.notice)
		}
	}
	// The SA sends a Report of its own for each filter that matches.
	if len(matched) > 1 {
		in.copiesDue.set(report.notice, len(matched)-1, copyMemory)
	}
}

// recentCounts keeps a count for each of the latest keys, for a while. Its zero value is empty.
type recentCounts[K comparable] struct {
	counts map[K]*recentCount[K]
	order  ring.Queue[*recentCount[K]]
}

type recentCount[K comparable] struct {
	key     K
	count   int
	expires time.Time
}

// take reports whether key has a count left, and lowers it by n.
func (r *recentCounts[K]) take(key K, n int) bool {
	entry := r.counts[key]
	if entry == nil || entry.count == 0 || time.Now().After(entry.expires) {
		return false
	}
	entry.count -= n
	return true
}

func (r *recentCounts[K]) set(key K, count int, life time.Duration) {
	now := time.Now()
	for r.order.Len() >= maxRecentReports || r.order.Len() > 0 && now.After((*r.order.Front()).expires) {
		if oldest := r.order.Pop(); r.counts[oldest.key] == oldest {
			delete(r.counts, oldest.key)
		}
	}
	if r.counts == nil {
		r.counts = map[K]*recentCount[K]{}
	}
	r.counts[key] = &recentCount[K]{key, count, now.Add(life)}
	r.order.Push(r.counts[key])
}
