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
	reportMemory     = 30 * time.Second
	maxRecentReports = 1 << 14
)

// A reportInbox owns the port's Report method while a client has subscriptions.
type reportInbox struct {
	// ownership is held while the handler starts or stops, which mu cannot be.
	ownership    sync.Mutex
	registration *mad.Registration

	mu            sync.Mutex
	subscriptions []*Subscription
	seen          recentReports
	loss          error // why notices may have been lost, until the subscriptions are told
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
		if in.registration, err = service.HandleInOrder(route, in.receive); err != nil {
			return err
		}
	}
	in.add(s)
	return nil
}

func (in *reportInbox) add(s *Subscription) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.subscriptions = append(in.subscriptions, s)
}

func (in *reportInbox) anyBegun() bool {
	return slices.ContainsFunc(in.current(), func(s *Subscription) bool { return s.begun.Load() })
}

// noteLoss keeps the first cause for announceLoss.
func (in *reportInbox) noteLoss(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.loss == nil {
		in.loss = cause
	}
}

// announceLoss tells the subscriptions of a loss, if one was noted.
func (in *reportInbox) announceLoss() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range in.subscriptions {
		if in.loss != nil && s.begun.Load() {
			s.deliverLoss(in.loss)
		}
	}
	in.loss = nil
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
	unused := !slices.ContainsFunc(in.subscriptions, func(s *Subscription) bool { return !s.polls() })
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
	if !in.seen.add(report) {
		return
	}
	for _, s := range in.subscriptions {
		if slices.ContainsFunc(s.filters, func(f noticeFilter) bool { return f.admits(&report.notice) }) {
			s.deliver(&report.notice)
		}
	}
}

// recentReports remembers the latest Reports for a while. Its zero value is empty.
type recentReports struct {
	arrived map[reportIdentity]time.Time
	order   ring.Queue[reportIdentity]
}

// add returns whether the report is new.
func (r *recentReports) add(report reportIdentity) bool {
	now := time.Now()
	for r.order.Len() > maxRecentReports || r.order.Len() > 0 && now.Sub(r.arrived[*r.order.Front()]) > reportMemory {
		delete(r.arrived, r.order.Pop())
	}
	if _, repeated := r.arrived[report]; repeated {
		return false
	}
	if r.arrived == nil {
		r.arrived = map[reportIdentity]time.Time{}
	}
	r.arrived[report] = now
	r.order.Push(report)
	return true
}
