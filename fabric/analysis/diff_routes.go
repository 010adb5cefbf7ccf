package analysis

import (
	"bytes"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// diffRoutes sums up the forwarding tables. It compares the routes to ports that are in both
// snapshots, under whichever LID, so that a host that came or went is not told a second time.
func (d *differ) diffRoutes() {
	if !d.bothRead("forwarding tables", snapshot.Forwarding) {
		return
	}
	var lids [][2]mad.LID
	sameLIDs := true
	for old, p := range d.keptEndPorts() {
		for i := range 1 << min(old.LMC, p.LMC) {
			if old.LID.IsUnicast() && p.LID.IsUnicast() {
				lids = append(lids, [2]mad.LID{old.LID + mad.LID(i), p.LID + mad.LID(i)})
				sameLIDs = sameLIDs && old.LID == p.LID
			}
		}
	}
	var total tableDifference
	var worst *snapshot.Node
	switches, unread, most := 0, 0, 0
	for _, n := range d.after.Nodes {
		old := d.nodes[n]
		if old == nil || !n.IsSwitch() || sameLIDs && isSameWholeTable(old.Forwarding, n.Forwarding) {
			continue
		}
		t := diffTables(old.Forwarding, n.Forwarding, lids)
		if t.partial {
			unread++
		}
		if t.changed > 0 {
			switches++
			total.changed, total.dropped = total.changed+t.changed, total.dropped+t.dropped
		}
		if t.changed > most {
			worst, most = n, t.changed
		}
	}
	d.leaveOutUnread("some or all routes", unread, "switch")
	if switches == 0 {
		return
	}
	detail := fmt.Sprintf("%s changed in %s", howMany(total.changed, "forwarding entry"), howMany(switches, "switch"))
	if switches > 1 {
		detail += fmt.Sprintf(", most in this one (%d)", most)
	}
	if total.dropped > 0 {
		detail += fmt.Sprintf("; %d now drop their packets", total.dropped)
	}
	d.record(Change{Kind: RoutesChanged, Detail: detail}, placeOf(worst))
}

func isSameWholeTable(a, b *snapshot.Table) bool {
	return a != nil && b != nil && a.Unread == nil && b.Unread == nil && bytes.Equal(a.Ports, b.Ports)
}

type tableDifference struct {
	changed, dropped int
	partial          bool
}

// diffTables compares the entries for pairs of an earlier and a later LID.
func diffTables(before, after *snapshot.Table, lids [][2]mad.LID) (t tableDifference) {
	if before == nil || after == nil {
		return tableDifference{partial: true}
	}
	for _, lid := range lids {
		was, wasRead := before.Lookup(lid[0])
		is, isRead := after.Lookup(lid[1])
		switch {
		case !wasRead || !isRead:
			t.partial = true
		case was != is:
			t.changed++
			if is == snapshot.NoRoute {
				t.dropped++
			}
		}
	}
	return t
}
