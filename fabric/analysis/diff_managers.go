package analysis

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

const noManager = "none"

// A managerChange is what ran on a port, and what does.
type managerChange struct {
	valueChange
	wasMaster, isMaster bool
}

func (d *differ) diffManagers() {
	if !d.bothRead("subnet managers", snapshot.Managers) {
		return
	}
	changes := d.managerChanges()
	lost := slices.IndexFunc(changes, func(c managerChange) bool { return c.wasMaster && !c.isMaster })
	won := slices.IndexFunc(changes, func(c managerChange) bool { return c.isMaster && !c.wasMaster })
	handover := lost >= 0 && won >= 0
	if handover {
		from, to := changes[lost], changes[won]
		d.record(Change{
			Kind: ManagerChanged, Before: describe(from.port), After: describe(to.port),
			Detail: fmt.Sprintf("took over as master from %s, whose manager is now: %s", describe(from.port), from.after),
		}, to.port, to.port, from.port)
	}
	for i, c := range changes {
		if !handover || i != lost && i != won {
			d.record(Change{Kind: ManagerChanged, Before: c.before, After: c.after, Detail: fmt.Sprintf("its subnet manager is now: %s; it was: %s", c.after, c.before)}, c.port)
		}
	}
}

func (d *differ) managerChanges() (changes []managerChange) {
	before, after := managersByPort(d.before), managersByPort(d.after)
	gone, added := d.absent(d.before, d.after), d.absent(d.after, d.before)
	unread := 0
	// state returns what the other snapshot has on a manager's port, or "" if it does not know.
	state := func(p *snapshot.Port, other *snapshot.Snapshot, managers map[*snapshot.Port]*wire.SMInfo, a absence) string {
		twin := d.ports[p]
		if info, runs := managers[twin]; runs {
			return managerState(info)
		}
		if a.unread[p.Node] || twin != nil && twin.Info == nil && (other.Around != nil || twin.HasLink() || twin.Node.IsSwitch()) {
			return ""
		}
		return noManager
	}
	add := func(p *snapshot.Port, was, is string, old, now *wire.SMInfo) {
		if was == "" || is == "" {
			unread++
		} else if was != is {
			changes = append(changes, managerChange{valueChange{p, was, is}, old != nil && old.State == wire.SMMaster, now != nil && now.State == wire.SMMaster})
		}
	}
	for _, m := range d.after.Managers {
		add(m.Port, state(m.Port, d.before, before, added), managerState(m.Info), before[d.ports[m.Port]], m.Info)
	}
	for _, m := range d.before.Managers {
		if _, runs := after[d.ports[m.Port]]; !runs {
			add(m.Port, managerState(m.Info), state(m.Port, d.after, after, gone), m.Info, nil)
		}
	}
	d.leaveOutUnread("the state", unread, "subnet manager")
	return changes
}

func managersByPort(s *snapshot.Snapshot) map[*snapshot.Port]*wire.SMInfo {
	managers := make(map[*snapshot.Port]*wire.SMInfo, len(s.Managers))
	for _, m := range s.Managers {
		managers[m.Port] = m.Info
	}
	return managers
}

// managerState is "" for a manager that did not answer.
func managerState(info *wire.SMInfo) string {
	if info == nil {
		return ""
	}
	return fmt.Sprintf("%v with priority %d", info.State, info.Priority)
}
