package sa

import (
	"bytes"
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

type serviceID struct {
	id   uint64
	gid  mad.GID
	pkey mad.PKey
}

// identify gives a service with no P_Key the default one, so that either form names it.
func identify(record *wire.ServiceRecord) serviceID {
	record.PKey = cmp.Or(record.PKey, mad.DefaultPKey)
	return serviceID{record.ID, record.GID, record.PKey}
}

// A leasedService is replaced, never edited, so a search can read it without the lock.
type leasedService struct {
	record wire.ServiceRecord
	since  time.Time
	owner  mad.GUID // the port whose share it uses
	place  int      // in the store's leases, under the lock
}

func (l *leasedService) id() serviceID { return serviceID{l.record.ID, l.record.GID, l.record.PKey} }

func (l *leasedService) end() time.Time {
	return l.since.Add(time.Duration(l.record.Lease) * time.Second)
}

// current returns the record with what is left of its lease, unless that is nothing.
func (l *leasedService) current() (wire.ServiceRecord, bool) {
	record := l.record
	if record.Lease != wire.LeaseForever {
		record.Lease = uint32(max(int64(record.Lease)-int64(time.Since(l.since)/time.Second), 0))
	}
	return record, record.Lease > 0
}

// A leaseHeap has the service that ends first on top. LeaseForever counts as its 136 years.
type leaseHeap []*leasedService

func (h leaseHeap) Len() int           { return len(h) }
func (h leaseHeap) Less(i, j int) bool { return h[i].end().Before(h[j].end()) }

func (h leaseHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *leaseHeap) Push(value any) {
	l, _ := value.(*leasedService)
	l.place, *h = len(*h), append(*h, l)
}

func (h *leaseHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return l
}

type serviceStore struct {
	all    map[serviceID]*leasedService
	byID   index[uint64, *leasedService]
	byGID  index[mad.GID, *leasedService]
	byName index[string, *leasedService]
	leases leaseHeap
	quota  quota
}

func newServiceStore(config ServerConfig) serviceStore {
	return serviceStore{
		all: map[serviceID]*leasedService{}, quota: newQuota(config.MaxRecords),
		byID: index[uint64, *leasedService]{}, byGID: index[mad.GID, *leasedService]{}, byName: index[string, *leasedService]{},
	}
}

func (ss *serviceStore) add(l *leasedService) {
	ss.all[l.id()] = l
	ss.byID.add(l.record.ID, l)
	ss.byGID.add(l.record.GID, l)
	ss.byName.add(l.record.Name.String(), l)
	heap.Push(&ss.leases, l)
	ss.quota.charge(l.owner)
}

func (ss *serviceStore) remove(l *leasedService) {
	delete(ss.all, l.id())
	ss.byID.remove(l.record.ID, l)
	ss.byGID.remove(l.record.GID, l)
	ss.byName.remove(l.record.Name.String(), l)
	heap.Remove(&ss.leases, l.place)
	ss.quota.refund(l.owner)
}

func (ss *serviceStore) expire() {
	for now := time.Now(); len(ss.leases) > 0 && !now.Before(ss.leases[0].end()); {
		ss.remove(ss.leases[0])
	}
}

// candidates returns the services that could match, from the index that has the fewest.
func (ss *serviceStore) candidates(a asker, want *wire.ServiceRecord, limit int) ([]*leasedService, error) {
	f := &wire.Service
	if a.names(f.ID.Mask() | f.GID.Mask() | f.PKey.Mask()) {
		if l := ss.all[serviceID{want.ID, want.GID, want.PKey}]; l != nil {
			return []*leasedService{l}, nil
		}
		return nil, nil
	}
	fewest, count := slices.Values(ss.leases), len(ss.leases)
	narrow := func(key wire.Mask, found set[*leasedService]) {
		if a.names(key) && len(found) < count {
			fewest, count = maps.Keys(found), len(found)
		}
	}
	narrow(f.ID.Mask(), ss.byID[want.ID])
	narrow(f.GID.Mask(), ss.byGID[want.GID])
	narrow(f.Name.Mask(), ss.byName[want.Name.String()])
	if count > limit {
		return nil, errLongSearch
	}
	return slices.AppendSeq(make([]*leasedService, 0, count), fewest), nil
}

// hideKey blanks what only a trusted client may read.
func (a asker) hideKey(record *wire.ServiceRecord) {
	if !a.trusted {
		clear(record.Key[:])
	}
}

func (s *Server) register(a asker, record *wire.ServiceRecord) error {
	id := identify(record)
	if !a.names(wire.Service.ID.Mask()|wire.Service.GID.Mask()) || a.requester.holds(id.pkey) == 0 {
		return StatusInvalidRequest
	}
	if port := a.withGUID(id.gid.GUID()); a.names(wire.Service.PKey.Mask()) && (port == nil || port.holds(id.pkey) == 0) {
		return StatusInvalidRequest
	}
	s.services.expire()
	owner := a.requester.Node.PortGUID
	if renewed := s.services.all[id]; renewed != nil {
		owner = renewed.owner
		s.services.remove(renewed)
	} else if !s.services.quota.allows(owner) {
		return StatusNoResources
	}
	if !a.names(wire.Service.Lease.Mask()) {
		record.Lease = wire.LeaseForever
	}
	s.services.add(&leasedService{record: *record, since: time.Now(), owner: owner})
	a.hideKey(record)
	return nil
}

func (s *Server) unregister(a asker, record *wire.ServiceRecord) error {
	id := identify(record)
	s.services.expire()
	found := s.services.all[id]
	if found == nil || a.requester.holds(id.pkey) == 0 {
		return StatusNoRecords
	}
	s.services.remove(found)
	*record, _ = found.current()
	a.hideKey(record)
	return nil
}

func (s *Server) serviceRecords(a asker, want *wire.ServiceRecord, limit int) (found []wire.ServiceRecord, err error) {
	s.mu.Lock()
	s.services.expire()
	candidates, err := s.services.candidates(a, want, limit)
	s.mu.Unlock()
	for _, l := range candidates {
		if record, alive := l.current(); alive && a.requester.holds(record.PKey) != 0 && record.Matches(want, a.mask) {
			a.hideKey(&record)
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b wire.ServiceRecord) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), bytes.Compare(a.GID[:], b.GID[:]), cmp.Compare(a.PKey, b.PKey))
	})
	return found, err
}
