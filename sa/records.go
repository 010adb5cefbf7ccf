package sa

import (
	"iter"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// lidBit is the first component of every record that belongs to a port.
const lidBit wire.Mask = 1

// namedPorts returns the port whose LID starts the request's record if that is
// masked, and otherwise all. Any LID of a port counts.
func (r *request) namedPorts() []EndPort {
	if data := r.data(); r.mask&lidBit != 0 {
		return r.withLID(mad.LID(data[0])<<8 | mad.LID(data[1]))
	}
	return r.ports
}

// visible yields those of ports that the requester may learn of.
func (r *request) visible(ports []EndPort) iter.Seq[*EndPort] {
	requester := r.requester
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
	named := r.namedPorts()
	if len(named) > 1 && r.names(wire.Node.PortGUID.Mask()) {
		named = r.at(r.byGUID[want.PortGUID])
	}
	if err := r.mayExamine(len(named)); err != nil {
		return err
	}
	ports, mask := r.visible(named), r.mask&^lidBit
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

// serveFromNodes is serveMatching for the records that the subnet may have to read from the nodes.
func serveFromNodes[T any, P wire.Record[T]](r *request) error {
	if r.background == nil {
		return errAsksNodes
	}
	return serveMatching[T, P](r, nil)
}

func serveLike[T any, P wire.Record[T]](r *request, want *T, mask wire.Mask, screen func(*T) bool) error {
	named := r.namedPorts()
	if err := r.mayExamine(len(named) * quickSearch); err != nil { // a switch can have hundreds of records
		return err
	}
	ports, subnet, attr := r.visible(named), r.Subnet, r.Header.Attr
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

// serveStored answers with what find selects from the server's own records.
// If find would have to look at more than limit of them, it returns errLongSearch.
func serveStored[T any, P wire.Pointer[T]](r *request, find func(a asker, want *T, limit int) ([]T, error)) error {
	var want T
	if err := r.decode(P(&want)); err != nil {
		return err
	}
	found, err := find(r.asker, &want, r.searchLimit())
	if err != nil {
		return err
	}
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
