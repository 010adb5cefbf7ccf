package analysis

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// maxListed is the most rows that changes of one sort get, where so many suggest one cause.
const maxListed = 10

// keptLinks yields one end of each cable that is in both snapshots, as it was and as it is.
func (m *matching) keptLinks() iter.Seq2[*snapshot.Port, *snapshot.Port] {
	return func(yield func(old, now *snapshot.Port) bool) {
		for a, b := range m.after.Links() {
			if p := hostEnd(a, b); m.fate(p, m.before) == cableKept && !yield(m.ports[p], p) {
				return
			}
		}
	}
}

// A valueChange is a value of one port that differs.
type valueChange struct {
	port          *snapshot.Port
	before, after string
}

// recordAlike records one change for each pair of values, with all the ports that share it.
func (d *differ) recordAlike(kind ChangeKind, changes []valueChange, phrase func(before, after string) string) {
	var order [][2]string
	ports := map[[2]string][]*snapshot.Port{}
	for _, c := range changes {
		values := [2]string{c.before, c.after}
		if ports[values] == nil {
			order = append(order, values)
		}
		ports[values] = append(ports[values], c.port)
	}
	for _, values := range order {
		c, alike := Change{Kind: kind, Before: values[0], After: values[1], Detail: phrase(values[0], values[1])}, ports[values]
		if len(alike) > maxListed || kind == PKeysChanged && len(alike) > 1 {
			c.Detail += fmt.Sprintf("; likewise %s", howMany(len(alike)-1, "other port"))
			d.record(c, alike[0], endsOf(alike...)...)
			continue
		}
		for _, p := range alike {
			d.record(c, p)
		}
	}
}

// linkRate returns the lower of the known rates that a cable's ends report.
func linkRate(p *snapshot.Port) wire.LinkRate {
	if far := p.Peer.Rate; p.Rate.Mbps() == 0 || far.Mbps() != 0 && far.Mbps() < p.Rate.Mbps() {
		return far
	}
	return p.Rate
}

// diffRates gives each link its own row, as each has its own cable to look at.
func (d *differ) diffRates() {
	unknown := 0
	for old, p := range d.keptLinks() {
		before, after := linkRate(old), linkRate(p)
		kind := LinkFaster
		switch {
		case before.Mbps() == 0 || after.Mbps() == 0:
			unknown++
			continue
		case before.Mbps() == after.Mbps():
			continue
		case before.Mbps() > after.Mbps():
			kind = LinkSlower
		case d.byName:
			continue // a file that states no rate has the lowest
		}
		d.record(Change{Kind: kind, Before: before.String(), After: after.String(), Detail: fmt.Sprintf("runs at %v, and ran at %v", after, before)}, p)
	}
	if unknown > 0 {
		d.leaveOut("the rate of %s, which one side lacks", howMany(unknown, "link"))
	}
}

func isMeasured(s *snapshot.Snapshot) bool { return s.Source != snapshot.FromFile }

// diffStates covers links that stayed, and switch ports whose change no cable explains.
func (d *differ) diffStates() {
	if !d.bothHave("port states", isMeasured) {
		return
	}
	var changes []valueChange
	compare := func(p *snapshot.Port, before, after string) {
		if before != after && before != "" && after != "" {
			changes = append(changes, valueChange{p, before, after})
		}
	}
	for old, p := range d.keptLinks() {
		if min(old.State, old.Peer.State, p.State, p.Peer.State) != mad.PortNoChange {
			compare(p, min(old.State, old.Peer.State).String(), min(p.State, p.Peer.State).String())
		}
	}
	for p := range d.after.Ports() {
		if old := d.ports[p]; old != nil && p.Peer == nil && old.Peer == nil {
			compare(p, stateWithoutPeer(old), stateWithoutPeer(p))
		}
	}
	d.recordAlike(StateChanged, changes, func(before, after string) string { return fmt.Sprintf("is %s, and was %s", after, before) })
}

// stateWithoutPeer leaves out the physical states through which an empty port keeps passing.
func stateWithoutPeer(p *snapshot.Port) string {
	switch {
	case p.State == mad.PortNoChange:
		return ""
	case p.Info != nil && p.Info.PhysState == wire.PhysDisabled:
		return "Disabled"
	}
	return p.State.String()
}

func (d *differ) diffNames() {
	if d.byName {
		return
	}
	unread := map[*snapshot.Node]bool{}
	for _, gap := range slices.Concat(d.before.Gaps, d.after.Gaps) {
		if gap.Missing == snapshot.ItemDescription && gap.Port != nil {
			unread[gap.Port.Node] = true
		}
	}
	var renamed []*snapshot.Node
	skipped := 0
	for _, n := range d.after.Nodes {
		switch old := d.nodes[n]; {
		case old == nil, d.replaced[n]:
		case unread[n] || unread[old]:
			skipped++
		case strings.TrimSpace(old.Description) != strings.TrimSpace(n.Description):
			renamed = append(renamed, n)
		}
	}
	d.leaveOutUnread("the name", skipped, "node")
	for _, group := range d.byHost(renamed) {
		n, old := group[0], d.nodes[group[0]]
		c := Change{Kind: NameChanged, Before: old.Description, After: n.Description, Detail: fmt.Sprintf("was called %q", old.Description)}
		if len(group) > 1 {
			c.Detail += fmt.Sprintf("; %s of the host changed too", howMany(len(group)-1, "other name"))
		}
		d.record(c, placeOf(n), placeOf(n), placeOf(old))
	}
}

// keptEndPorts yields each end port that is in both snapshots, as it was and as it is.
func (m *matching) keptEndPorts() iter.Seq2[*snapshot.Port, *snapshot.Port] {
	return func(yield func(old, now *snapshot.Port) bool) {
		for p := range m.after.EndPorts() {
			if old := m.ports[p]; old != nil && !m.replaced[p.Node] && (old.Peer != nil || old.Node.IsSwitch()) && !yield(old, p) {
				return
			}
		}
	}
}

func (d *differ) diffLIDs() {
	var changes []valueChange
	unread := 0
	for old, p := range d.keptEndPorts() {
		switch {
		case old.LID == 0 && old.Info == nil, p.LID == 0 && p.Info == nil:
			unread++
		case old.LID != p.LID || old.LMC != p.LMC && old.Info != nil && p.Info != nil:
			changes = append(changes, valueChange{p, lidRange(old), lidRange(p)})
		}
	}
	d.leaveOutUnread("the LID", unread, "port")
	if len(changes) > maxListed {
		var ports []*snapshot.Port
		for _, c := range changes {
			ports = append(ports, c.port)
		}
		d.record(Change{Kind: LIDChanged, Detail: fmt.Sprintf("%d ports have other LIDs", len(ports))}, nil, ports...)
		return
	}
	d.recordAlike(LIDChanged, changes, func(before, after string) string { return fmt.Sprintf("has LID %s, and had %s", after, before) })
}

func lidRange(p *snapshot.Port) string {
	if p.LMC == 0 {
		return fmt.Sprintf("%d", p.LID)
	}
	return fmt.Sprintf("%d-%d", p.LID, int(p.LID)+1<<p.LMC-1)
}

// diffPKeys looks at end ports. The table of a switch's port only follows that of its peer.
func (d *differ) diffPKeys() {
	if !d.bothRead("P_Keys", snapshot.PKeys) {
		return
	}
	var changes []valueChange
	unread := 0
	for old, p := range d.keptEndPorts() {
		switch {
		case old.PKeys == nil || p.PKeys == nil:
			unread++
		case !slices.Equal(old.PKeys, p.PKeys):
			changes = append(changes, valueChange{p, pkeyList(old.PKeys), pkeyList(p.PKeys)})
		}
	}
	d.leaveOutUnread("the P_Keys", unread, "port")
	d.recordAlike(PKeysChanged, changes, func(before, after string) string {
		return fmt.Sprintf("has the P_Keys [%s], and had [%s]", after, before)
	})
}

// pkeyList keeps the table's order, as programs choose a P_Key by its index.
func pkeyList(keys []mad.PKey) string {
	words := make([]string, len(keys))
	for i, key := range keys {
		words[i] = fmt.Sprintf("0x%04x", uint16(key))
	}
	return strings.Join(words, " ")
}
