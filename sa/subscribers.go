package sa

import (
	"maps"
	"slices"

	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// maxUnsent is more than the ports of a subnet, all of which can go at once.
const maxUnsent = 1 << 16

// A subscriber is a port that wants Reports. It gets each notice once, however many of its interests match.
type subscriber struct {
	addr      mad.Addr
	interests []interest
	unsent    ring.Queue[*wire.Notice]
	reporting bool
}

type interest struct {
	wire.InformInfo
	trusted bool
}

type subscriberStore struct {
	byPort    map[mad.GUID]*subscriber
	interests int
}

func isKeyViolation(generic bool, trap wire.TrapNumber) bool {
	return generic && trap >= wire.TrapBadMKey && trap <= wire.TrapSwitchBadPKey
}

func (i *interest) covers(n *wire.Notice) bool {
	switch {
	case i.IsGeneric != n.IsGeneric, isKeyViolation(n.IsGeneric, n.Trap) && !i.trusted,
		i.Type != wire.AnyNoticeType && i.Type != n.Type,
		i.Trap != wire.AnyTrap && i.Trap != n.Trap,
		i.Producer != wire.AnyProducer && i.Producer != n.Producer:
		return false
	case !i.GID.IsZero():
		return i.GID == n.IssuerGID
	}
	return i.LIDRangeBegin == mad.PermissiveLID ||
		i.LIDRangeBegin <= n.IssuerLID && n.IssuerLID <= max(i.LIDRangeBegin, i.LIDRangeEnd)
}

// inform subscribes or unsubscribes.
func (s *Server) inform(a asker, info *wire.InformInfo) error {
	if isKeyViolation(info.IsGeneric, info.Trap) && !a.trusted || !info.GID.IsZero() && a.withGID(info.GID) == nil {
		return StatusInvalidRequest
	}
	store, guid := &s.subscribers, a.requester.Node.PortGUID
	sub := store.byPort[guid]
	if sub == nil {
		sub = new(subscriber)
	}
	stored := *info
	stored.Subscribe, stored.QPN = true, a.addr.QP
	at := slices.IndexFunc(sub.interests, func(i interest) bool { return i.InformInfo == stored })
	switch {
	case !info.Subscribe && at < 0:
		return StatusInvalidRequest
	case !info.Subscribe:
		sub.interests = slices.Delete(sub.interests, at, at+1)
		if store.interests--; len(sub.interests) == 0 {
			s.dropSubscriber(guid)
		}
		return nil
	case at >= 0:
		sub.interests[at].trusted = a.trusted
	case store.interests >= s.config.MaxRecords:
		return StatusNoResources
	default:
		sub.interests = append(sub.interests, interest{stored, a.trusted})
		store.interests++
	}
	sub.addr, store.byPort[guid] = a.addr, sub
	return nil
}

func (s *Server) dropSubscriber(port mad.GUID) {
	if sub := s.subscribers.byPort[port]; sub != nil {
		s.subscribers.interests -= len(sub.interests)
		sub.unsent = ring.Queue[*wire.Notice]{}
		delete(s.subscribers.byPort, port)
	}
}

func (s *Server) subscriptionRecords(a asker, want *wire.InformInfoRecord) (found []wire.InformInfoRecord) {
	for _, guid := range slices.Sorted(maps.Keys(s.subscribers.byPort)) {
		port := a.withGUID(guid)
		if port == nil || !a.requester.sees(port) {
			continue
		}
		for n, i := range s.subscribers.byPort[guid].interests {
			record := wire.InformInfoRecord{SubscriberGID: port.gid(), Enum: uint16(n), InformInfo: i.InformInfo}
			if !a.trusted {
				record.QPN = 0
			}
			if record.Matches(want, a.mask) {
				found = append(found, record)
			}
		}
	}
	return found
}

// Notify reports a notice, such as a trap that the subnet manager received, to
// the subscribers that may see its issuer. It fills in the issuer's GID, and never waits.
func (s *Server) Notify(notice wire.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastView == nil {
		return
	}
	if issuer := s.lastView.withLID(notice.IssuerLID); issuer != nil {
		notice.IssuerGID = issuer[0].gid()
		s.report(&notice, issuer[0].sees)
	}
}

// raise reports one of the SA's own notices, all of which are about a GID.
func (s *Server) raise(trap wire.TrapNumber, about mad.GID, visibleTo func(*EndPort) bool) {
	notice := wire.Notice{
		IsGeneric: true, Type: wire.NoticeSubnetManagement, Producer: wire.ProducerClassManager, Trap: trap,
		IssuerLID: s.self.LID, IssuerGID: s.self.GID,
	}
	notice.SetDetails(&wire.GIDDetails{GID: about})
	s.report(&notice, visibleTo)
}

func (s *Server) report(notice *wire.Notice, visibleTo func(*EndPort) bool) {
	if s.lifetime.Err() != nil {
		return
	}
	for guid, sub := range s.subscribers.byPort {
		port := s.lastView.withGUID(guid)
		if port == nil || !visibleTo(port) || sub.unsent.Len() >= maxUnsent ||
			!slices.ContainsFunc(sub.interests, func(i interest) bool { return i.covers(notice) }) {
			continue
		}
		sub.addr.LID = port.Node.LID // it may have changed since the subscription
		if sub.unsent.Push(notice); !sub.reporting {
			sub.reporting = true
			s.reporters.Go(func() { s.sendReports(sub) })
		}
	}
}

// sendReports keeps one subscriber's notices in order, and its silence from delaying the others.
func (s *Server) sendReports(sub *subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sub.unsent.Len() > 0 && s.lifetime.Err() == nil {
		var report [mad.Size]byte
		notice, to := sub.unsent.Pop(), sub.addr
		mad.Header{Class: mad.ClassSA, Version: classVersion, Method: mad.Report, Attr: wire.AttrNotice}.Put(report[:])
		notice.Put(report[dataOffset:])
		s.mu.Unlock()
		// A Report that used all its tries is given up; the service counts the timeout.
		if response, err := s.service.Do(s.lifetime, to, report[:], nil); err == nil {
			response.Release()
		}
		s.mu.Lock()
	}
	sub.reporting = false
}
