package sa

import (
	"iter"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// lidBit is the first component of every record that belongs to a port.
const lidBit wire.Mask = 1

// visiblePorts yields the ports that the requester may learn of, narrowed to
// the LID at the start of its record if that is masked. Any LID of a port counts.
func (r *request) visiblePorts() iter.Seq[*EndPort] {
	ports, requester := r.ports, r.requester
	if data := r.Data(); r.mask&lidBit != 0 {
		ports = r.withLID(mad.LID(data[0])<<8 | mad.LID(data[1]))
	}
	return func(yield func(*EndPort) bool) {
		for i := range ports {
			if requester.sees(&ports[i]) && !yield(&ports[i]) {
				return
			}
		}
	}
}

func (r *request) nodes() error {
	var want wire.NodeRecord
	if err := r.decode(&want); err != nil {
		return err
	}
	ports, mask := r.visiblePorts(), r.mask&^lidBit
	return answer(r, func(yield func(*wire.NodeRecord) bool) error {
		for port := range ports {
			if port.Node.Matches(&want, mask) && !yield(&port.Node) {
				break
			}
		}
		return nil
	})
}

// serveMatching answers with the subnet's records that equal the request's in
// the masked fields. If set, screen first edits a copy of each, or rejects it.
func serveMatching[T any, P wire.Record[T]](r *request, screen func(*T) bool) error {
	var want T
	if err := r.decode(P(&want)); err != nil {
		return err
	}
	return serveLike[T, P](r, &want, r.mask, screen)
}

func serveLike[T any, P wire.Record[T]](r *request, want *T, mask wire.Mask, screen func(*T) bool) error {
	ports, subnet, attr := r.visiblePorts(), r.Subnet, r.Header.Attr
	return answer[T, P](r, func(yield func(*T) bool) error {
		var record T
		more := true
		sift := func(lent wire.Attribute) bool {
			if typed, ok := lent.(P); ok && more {
				record = *typed
				more = screen != nil && !screen(&record) || !P(&record).Matches(want, mask&^lidBit) || yield(&record)
			}
			return more
		}
		for port := range ports {
			if err := subnet.Records(attr, port.Node.LID, sift); err != nil || !more {
				return err
			}
		}
		return nil
	})
}

// serveStored answers with what find selects from the server's own records, under its lock.
func serveStored[T any, P wire.Pointer[T]](s *Server, r *request, find func(asker, *T) []T) error {
	var want T
	if err := r.decode(P(&want)); err != nil {
		return err
	}
	s.mu.Lock()
	found := find(r.asker, &want)
	s.mu.Unlock()
	return answerWith[T, P](r, found)
}

// MatchCapabilities is the modifier by which a PortInfoRecord query asks for the
// ports that have all the bits of its CapabilityMask, whatever else they have.
const MatchCapabilities uint32 = 1 << 31

func (r *request) portInfos() error {
	var want wire.PortInfoRecord
	if err := r.decode(&want); err != nil {
		return err
	}
	mask, trusted, needed := r.mask, r.trusted, wire.CapMask(0)
	if bit := wire.Port.CapabilityMask.Mask(); r.Header.Modifier&MatchCapabilities != 0 && mask&bit != 0 {
		mask, needed = mask&^bit, want.CapabilityMask
	}
	return serveLike(r, &want, mask, func(record *wire.PortInfoRecord) bool {
		if !trusted {
			record.MKey = 0 // before matching, or a query could test guesses
		}
		return record.CapabilityMask&needed == needed
	})
}

func (r *request) links() error {
	var want wire.LinkRecord
	if err := r.decode(&want); err != nil {
		return err
	}
	if to := r.withLID(want.ToLID); to != nil {
		want.ToLID = to[0].Node.LID
	}
	subnet, requester := r.view, r.requester
	return serveLike(r, &want, r.mask, func(record *wire.LinkRecord) bool {
		to := subnet.withLID(record.ToLID)
		return to != nil && requester.sees(&to[0])
	})
}

func (r *request) subnetManagers() error {
	return serveMatching(r, func(record *wire.SMInfoRecord) bool {
		record.SMKey = 0
		return true
	})
}
