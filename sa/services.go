package sa

import (
	"bytes"
	"cmp"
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

type leasedService struct {
	record wire.ServiceRecord
	since  time.Time
}

// current returns the record with what is left of its lease, unless that is nothing.
func (l leasedService) current() (wire.ServiceRecord, bool) {
	if l.record.Lease == wire.LeaseForever {
		return l.record, true
	}
	left := int64(l.record.Lease) - int64(time.Since(l.since)/time.Second)
	l.record.Lease = uint32(max(left, 0))
	return l.record, left > 0
}

type serviceStore map[serviceID]leasedService

func (ss serviceStore) expire() {
	maps.DeleteFunc(ss, func(_ serviceID, l leasedService) bool {
		_, alive := l.current()
		return !alive
	})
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
	if _, renewal := s.services[id]; !renewal && len(s.services) >= s.config.MaxRecords {
		if s.services.expire(); len(s.services) >= s.config.MaxRecords {
			return StatusNoResources
		}
	}
	if !a.names(wire.Service.Lease.Mask()) {
		record.Lease = wire.LeaseForever
	}
	s.services[id] = leasedService{*record, time.Now()}
	a.hideKey(record)
	return nil
}

func (s *Server) unregister(a asker, record *wire.ServiceRecord) error {
	id := identify(record)
	found, alive := s.services[id].current()
	if !alive || a.requester.holds(id.pkey) == 0 {
		return StatusNoRecords
	}
	delete(s.services, id)
	*record = found
	a.hideKey(record)
	return nil
}

func (s *Server) serviceRecords(a asker, want *wire.ServiceRecord) (found []wire.ServiceRecord) {
	s.services.expire()
	for _, l := range s.services {
		if record, _ := l.current(); a.requester.holds(record.PKey) != 0 && record.Matches(want, a.mask) {
			a.hideKey(&record)
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b wire.ServiceRecord) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), bytes.Compare(a.GID[:], b.GID[:]), cmp.Compare(a.PKey, b.PKey))
	})
	return found
}
