// Package sasubnet presents a snapshot as the [sa.Subnet] from which an SA answers.
package sasubnet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// ErrLacks starts the error for something that is not in the snapshot.
var ErrLacks = errors.New("the snapshot lacks")

// Lacksf returns an [ErrLacks] that goes on to say what.
func Lacksf(format string, args ...any) error {
	return fmt.Errorf("%w %s", ErrLacks, fmt.Sprintf(format, args...))
}

// A Subnet is an [sa.Subnet]. Its snapshot must not change.
type Subnet struct {
	snapshot *snapshot.Snapshot
	ends     []sa.EndPort
	byLID    map[mad.LID]*snapshot.Port // by every LID of a port
	rivals   map[mad.LID]*snapshot.Port // the second claimant of a LID
}

// New indexes the end ports of s that have LIDs.
func New(s *snapshot.Snapshot) *Subnet {
	v := &Subnet{snapshot: s, byLID: map[mad.LID]*snapshot.Port{}, rivals: map[mad.LID]*snapshot.Port{}}
	for p := range s.EndPorts() {
		if !p.LID.IsUnicast() {
			continue
		}
		v.ends = append(v.ends, describe(p))
		for offset := range mad.LID(1) << p.LMC {
			if lid := p.LID + offset; v.byLID[lid] == nil {
				v.byLID[lid] = p
			} else {
				v.rivals[lid] = p
			}
		}
	}
	slices.SortStableFunc(v.ends, func(a, b sa.EndPort) int { return cmp.Compare(a.Node.LID, b.Node.LID) })
	return v
}

func describe(p *snapshot.Port) sa.EndPort {
	own := capacityOf(p).limit(capacityOf(p.Peer))
	end := sa.EndPort{
		Node:   wire.NodeRecord{LID: p.LID, NodeInfo: p.Node.Info, Description: wire.TextOf(p.Node.Description)},
		Prefix: mad.DefaultGIDPrefix, LMC: p.LMC, MTU: own.mtu, Rate: own.rate,
	}
	end.Node.PortGUID, end.Node.LocalPort = p.GUID, p.Number
	if p.Info != nil {
		end.Prefix = p.Info.GIDPrefix
	}
	// A path takes the first partition that its ends share. In this order, the default one comes last, as in OpenSM.
	end.PKeys = slices.SortedFunc(slices.Values(p.PKeys), func(a, b mad.PKey) int { return cmp.Compare(a.Partition(), b.Partition()) })
	if p.PKeys == nil {
		end.PKeys = []mad.PKey{mad.DefaultPKey} // or the SA would hide the port from everyone
	}
	return end
}

// EndPorts implements [sa.Subnet], in the order of LIDs.
func (v *Subnet) EndPorts() []sa.EndPort { return v.ends }

// Owner returns the one end port that has a LID.
func (v *Subnet) Owner(lid mad.LID) (*snapshot.Port, error) {
	switch p, rival := v.byLID[lid], v.rivals[lid]; {
	case p == nil:
		return nil, Lacksf("a port with LID %d", lid)
	case rival != nil:
		return nil, fmt.Errorf("LID %d belongs to both %v and %v", lid, p, rival)
	default:
		return p, nil
	}
}
