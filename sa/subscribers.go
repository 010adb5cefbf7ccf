package sa

import (
	"cmp"
	"maps"
	"slices"

	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// subscriberGIDBit is the first component of an InformInfoRecord.
const subscriberGIDBit wire.Mask = 1

// maxUnsent is more than the ports of a subnet, all of which can go at once.
const maxUnsent = 1 << 16

// A subscriber is a port that wants Reports. It gets each notice once, however many of its interests match.
type subscriber struct {
	port      mad.GUID
	addr      mad.Addr
	interests map[wire.InformInfo]*interest
	unsent    ring.Queue[*wire.Notice]
	last      *wire.Notice // the latest that matched
	reporting bool
}

type interest struct {
	wire.InformInfo
	subscriber *subscriber
	serial     uint64 // orders a port's records
	trusted    bool   // under the lock; the other fields never change
}

type subscriberStore struct {
	byPort map[mad.GUID]*subscriber
	byTrap index[wire.TrapNumber, *interest]
	quota  quota
	serial uint64
}

func newSubscriberStore(config ServerConfig) subscriberStore {
	return subscriberStore{
		byPort: map[mad.GUID]*subscriber{}, byTrap: index[wire.TrapNumber, *interest]{}, quota: newQuota(config.MaxRecords),
	}
}

func (ss *subscriberStore) add(sub *subscriber, info wire.InformInfo) *interest {
	ss.serial++
	i := &interest{InformInfo: info, subscriber: sub, serial: ss.serial}
	sub.interests[info], ss.byPort[sub.port] = i, sub
	ss.byTrap.add(i.Trap, i)
	ss.quota.charge(sub.port)
	return i
}

// remove ends a subscription, and with a port's last one its Reports.
func (ss *subscriberStore) remove(i *interest) {
	sub := i.subscriber
	delete(sub.interests, i.InformInfo)
	ss.byTrap.remove(i.Trap, i)
	ss.quota.refund(sub.port)
	if len(sub.interests) == 0 {
		sub.unsent = ring.Queue[*wire.Notice]{}
		delete(ss.byPort, sub.port)
	}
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
		sub = &subscriber{port: guid, interests: map[wire.InformInfo]*interest{}}
	}
	stored := *info
	stored.Subscribe, stored.QPN = true, a.addr.QP
	known := sub.interests[stored]
	switch {
	case !info.Subscribe && known == nil:
		return StatusInvalidRequest
	case !info.Subscribe:
		store.remove(known)
		return nil
	case known == nil && !store.quota.allows(guid):
		return StatusNoResources
	case known == nil:
		known = store.add(sub, stored)
	}
	known.trusted, sub.addr = a.trusted, a.addr
	return nil
}

func (s *Server) dropSubscriber(port mad.GUID) {
	if sub := s.subscribers.byPort[port]; sub != nil {
		for _, i := range sub.interests {
			s.subscribers.remove(i)
		}
	}
}

// candidates returns the interests of the port that want names, or else of all.
func (ss *subscriberStore) candidates(a asker, want *wire.InformInfoRecord, limit int) ([]*interest, error) {
	var found []*interest
	if a.names(subscriberGIDBit) {
		sub := ss.byPort[want.SubscriberGID.GUID()]
		if sub == nil {
			return nil, nil
		}
		if len(sub.interests) > limit {
			return nil, errLongSearch
		}
		return slices.Collect(maps.Values(sub.interests)), nil
	}
	if ss.quota.used > limit {
		return nil, errLongSearch
	}
	for _, interests := range ss.byTrap {
		found = slices.AppendSeq(found, maps.Keys(interests))
	}
	return found, nil
}

func (s *Server) subscriptionRecords(a asker, want *wire.InformInfoRecord, limit int) (found []wire.InformInfoRecord, err error) {
	s.mu.Lock()
	candidates, err := s.subscribers.candidates(a, want, limit)
	s.mu.Unlock()
	slices.SortFunc(candidates, func(a, b *interest) int {
		return cmp.Or(cmp.Compare(a.subscriber.port, b.subscriber.port), cmp.Compare(a.serial, b.serial))
	})
	first := 0 // of the current port's
	for n, i := range candidates {
		if i.subscriber != candidates[first].subscriber {
			first = n
		}
		port := a.withGUID(i.subscriber.port)
		if port == nil || !a.requester.sees(port) {
			continue
		}
		record := wire.InformInfoRecord{SubscriberGID: port.gid(), Enum: uint16(n - first), InformInfo: i.InformInfo}
		if !a.trusted {
			record.QPN = 0
		}
		if record.Matches(want, a.mask) {
			found = append(found, record)
		}
	}
	return found, err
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
	for _, trap := range [...]wire.TrapNumber{notice.Trap, wire.AnyTrap} {
		for i := range s.subscribers.byTrap[trap] {
			if sub := i.subscriber; sub.last != notice && i.covers(notice) {
				sub.last = notice
				s.queueReport(sub, notice, visibleTo)
			}
		}
	}
}

func (s *Server) queueReport(sub *subscriber, notice *wire.Notice, visibleTo func(*EndPort) bool) {
	port := s.lastView.withGUID(sub.port)
	if port == nil || !visibleTo(port) || sub.unsent.Len() >= maxUnsent {
		return
	}
	sub.addr.LID = port.Node.LID // it may have changed since the subscription
	sub.unsent.Push(notice)
	if !sub.reporting {
		sub.reporting = true
		s.running.Go(func() { s.sendReports(sub) })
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
