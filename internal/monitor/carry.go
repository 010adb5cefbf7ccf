package monitor

import (
	"iter"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/internal/sasubnet"
)

// twins yields each port of s, those numbered 0 too, with the same port of other, if that has it.
func twins(s, other *snapshot.Snapshot) iter.Seq2[*snapshot.Port, *snapshot.Port] {
	return func(yield func(p, twin *snapshot.Port) bool) {
		nodes := portid.NewIndex(other)
		for _, n := range s.Nodes {
			twin := nodes[n.Info.NodeGUID]
			for i := 0; twin != nil && i < min(len(n.Ports), len(twin.Ports)); i++ {
				if !yield(&n.Ports[i], &twin.Ports[i]) {
					return
				}
			}
		}
	}
}

// samePeer reports whether the same port of two snapshots leads to the same place, or in both to none.
func samePeer(p, twin *snapshot.Port) bool {
	if p.Peer == nil || twin.Peer == nil {
		return p.Peer == twin.Peer
	}
	return portid.Of(p.Peer) == portid.Of(twin.Peer)
}

var partOfItem = map[snapshot.Item]snapshot.Parts{
	snapshot.ItemForwarding: snapshot.Forwarding, snapshot.ItemPKeys: snapshot.PKeys, snapshot.ItemRegister: snapshot.Registers,
}

// carry gives s the costly parts that it lacks and last has, with their gaps. last may be nil.
func carry(s, last *snapshot.Snapshot) {
	if last == nil {
		return
	}
	parts := last.Parts &^ s.Parts & (snapshot.Forwarding | snapshot.PKeys | snapshot.Registers)
	s.Parts |= parts
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool { return parts&partOfItem[g.Missing] != 0 })
	gaps := map[*snapshot.Port][]snapshot.Gap{}
	for _, gap := range last.Gaps {
		if parts&partOfItem[gap.Missing] != 0 {
			gaps[gap.Port] = append(gaps[gap.Port], gap)
		}
	}
	for p, old := range twins(s, last) {
		if parts.Has(snapshot.Forwarding) {
			p.Node.Forwarding = old.Node.Forwarding
		}
		if parts.Has(snapshot.Registers) {
			p.Node.Registers = old.Node.Registers
		}
		// A port that leads elsewhere now may have another module, and other partitions.
		// One that went down keeps its module's last reading, which says what to replace.
		if p.Peer != nil && !samePeer(p, old) {
			continue
		}
		if parts.Has(snapshot.PKeys) {
			p.PKeys = old.PKeys
		}
		if parts.Has(snapshot.Registers) {
			p.Registers = old.Registers
		}
		for _, gap := range gaps[old] {
			gap.Port = p
			s.Gaps = append(s.Gaps, gap)
		}
	}
	slices.SortStableFunc(s.Gaps, func(a, b snapshot.Gap) int { return a.Port.Compare(b.Port) })
}

// share has s use the tables and port attributes of last, which may be nil, where they are the same.
// Several snapshots are kept at once, and so take little more room than one.
func share(s, last *snapshot.Snapshot) {
	if last == nil {
		return
	}
	for p, old := range twins(s, last) {
		if p.Info != nil && old.Info != nil && *p.Info == *old.Info {
			p.Info = old.Info
		}
		if p.Number == 0 && sasubnet.SameTable(p.Node.Forwarding, old.Node.Forwarding) {
			p.Node.Forwarding = old.Node.Forwarding
		}
	}
}

// setEarlier gives each port of s that has counters those that it had in last, which may be nil.
func setEarlier(s, last *snapshot.Snapshot) {
	if last == nil {
		return
	}
	for p, old := range twins(s, last) {
		if p.Counters != nil {
			p.Earlier = old.Counters
		}
	}
}
