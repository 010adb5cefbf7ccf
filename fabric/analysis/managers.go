package analysis

import (
	"fmt"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

// checkManagers wants one master, and an answer from every other port that advertises a manager.
func (c *checker) checkManagers() {
	if !c.s.Parts.Has(snapshot.Managers) || c.s.Origin != nil && isDown(c.s.Origin) {
		return
	}
	var masters, silent []*snapshot.Port
	for _, m := range c.s.Managers {
		switch {
		case m.Info == nil:
			silent = append(silent, m.Port)
		case m.Info.State == wire.SMMaster:
			masters = append(masters, m.Port)
		}
	}
	for _, rival := range masters[min(1, len(masters)):] {
		c.add(newFinding(SeveralMasters, rival, "is a master subnet manager, and so is %s", describe(masters[0])))
	}
	switch {
	case c.s.Source == snapshot.FromSA:
		// An SA that answers has a master, and may hide any manager's record.
	case len(masters) == 0:
		c.add(c.noMaster())
	default:
		for _, p := range silent {
			c.add(newFinding(SilentManager, p, "advertises a subnet manager, which does not answer"))
		}
	}
}

func (c *checker) noMaster() Finding {
	if len(c.s.Managers) == 0 {
		return newFinding(NoMaster, c.s.Origin, "no port advertises a subnet manager")
	}
	var states []string
	var ports []*snapshot.Port
	for _, m := range c.s.Managers {
		state := "silent"
		if m.Info != nil {
			state = m.Info.State.String()
		}
		states, ports = append(states, fmt.Sprintf("%s is %s", describe(m.Port), state)), append(ports, m.Port)
	}
	f := newFinding(NoMaster, ports[0], "no subnet manager answers as master: %s", strings.Join(states, ", "))
	f.Others, f.Hosts = ports[1:], c.hostsAt(ports...)
	return f
}
