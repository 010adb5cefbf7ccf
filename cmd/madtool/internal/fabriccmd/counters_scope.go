package fabriccmd

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A counterScope says whose counters are wanted.
type counterScope struct {
	names   []string // none for the whole fabric
	lid     mad.LID  // if that is the only name
	port    uint8
	onePort bool
	noNames bool
}

func parseCounterScope(args []string, noNames bool) (counterScope, error) {
	s := counterScope{names: args, noNames: noNames}
	// A slip in PORT must not turn it into a LID, or a reset would take in two whole nodes.
	if len(args) > 1 && slices.ContainsFunc(args[1:], looksLikePort) {
		if len(args) > 2 {
			return s, cli.Usagef("a number after NODE is its PORT, and only one may follow; write several ports as leaf04/1,2 and several LIDs as 13,14")
		}
		number, err := strconv.ParseUint(args[1], 10, 8)
		if err != nil || number > fabric.MaxPorts {
			return s, cli.Usagef("PORT is %q, want a number from 0 to %d; write several ports as leaf04/1-8", args[1], fabric.MaxPorts)
		}
		s.names, s.port, s.onePort = args[:1], uint8(number), true
	}
	if len(s.names) == 1 {
		s.lid = fabric.ParseName(s.names[0]).LID
	}
	if err := refuseEmptyNames(s.names); err != nil {
		return s, err
	}
	if noNames && (s.lid == 0 || !s.onePort) {
		return s, cli.Usagef("--no-names needs a LID and a PORT")
	}
	return s, nil
}

func looksLikePort(arg string) bool {
	return strings.Trim(arg, "0123456789,-[]*? \t\r\n") == "" || fabric.ParseName(arg).LID != 0
}

// chosenPorts are the ports whose counters are wanted.
type chosenPorts struct {
	snapshot *snapshot.Snapshot
	ports    []*snapshot.Port
	named    map[*snapshot.Port]bool // those that were named themselves, and not by their node
	gaps     int                     // that may hide further ones
}

// choose reads as little of the fabric as will tell which ports are meant.
func (c counterScope) choose(ctx context.Context, a *cli.App, t *cli.Target, withDown bool) (chosenPorts, error) {
	if t.Saved == nil && c.noNames {
		s := new(snapshot.Snapshot)
		n := s.AddNode(wire.NodeInfo{NodeType: wire.NodeSwitch, NumPorts: fabric.MaxPorts}, "") // which may have any port
		n.Ports[0].LID = c.lid
		return c.pick(s, []hosts.Match{{Node: n}}, withDown)
	}
	if t.Saved == nil && c.lid != 0 {
		// Whatever keeps the SA from answering, a sweep does without it.
		if chosen, err := c.chooseFromSA(ctx, a, t, withDown); err == nil && slices.ContainsFunc(chosen.ports, (*snapshot.Port).HasLink) {
			return chosen, nil
		}
	}
	// A glob must take in the nodes that a partition hides from the SA's list.
	if c.lid == 0 && len(c.names) > 0 && !strings.ContainsAny(strings.Join(c.names, ""), "*?") {
		// Whatever goes wrong on this short way, a sweep says more about it.
		if s, err := a.SnapshotOf(ctx, t, collect.Config{Around: c.names, CablesOnly: true}); err == nil && len(s.Gaps) == 0 {
			if matches, err := hosts.NewResolver(s).Resolve(c.names...); err == nil {
				return c.pick(s, matches, withDown)
			}
		}
	}
	s, err := a.SnapshotOf(ctx, t, collect.Config{})
	if err != nil {
		return chosenPorts{}, err
	}
	matches, err := resolveNames(a, s, c.names)
	if err != nil {
		return chosenPorts{}, err
	}
	chosen, err := c.pick(s, matches, withDown)
	if err == nil && c.mayHaveMissed(matches) {
		chosen.gaps = noteCablingGaps(a, s)
	}
	return chosen, err
}

func (c counterScope) chooseFromSA(ctx context.Context, a *cli.App, t *cli.Target, withDown bool) (chosenPorts, error) {
	client, err := sa.NewClient(ctx, t.Service, sa.Config{SMKey: a.Options.SMKey})
	if err != nil {
		return chosenPorts{}, err
	}
	s, err := collect.CablesOfLID(ctx, client, c.lid, collect.Config{Names: t.Names})
	if err != nil {
		return chosenPorts{}, err
	}
	matches, err := resolveNames(a, s, c.names)
	if err != nil {
		return chosenPorts{}, err
	}
	return c.pick(s, matches, withDown)
}

// pick takes the ports that were named, and of a whole node those with a link. An
// adapter's down port has no LID to ask, so withDown adds only those of switches.
func (c counterScope) pick(s *snapshot.Snapshot, matches []hosts.Match, withDown bool) (chosenPorts, error) {
	for i, m := range matches {
		if !c.onePort {
			break
		}
		if m.Port != nil && strings.Contains(c.names[0], "/") {
			return chosenPorts{}, cli.Usagef("%q names ports already, so it takes no PORT", c.names[0])
		}
		if matches[i].Port = m.Node.Port(int(c.port)); matches[i].Port == nil {
			return chosenPorts{}, fmt.Errorf("%q has no port %d: its highest is %d", m.Node.Name(), c.port, m.Node.Info.NumPorts)
		}
	}
	chosen := chosenPorts{snapshot: s, named: map[*snapshot.Port]bool{}}
	chosen.ports = portsOfMatches(matches, func(p *snapshot.Port, named bool) bool {
		if named {
			chosen.named[p] = true
		}
		return named || p.HasLink() || withDown && p.Node.IsSwitch()
	})
	return chosen, nil
}

// mayHaveMissed reports whether the names could also mean nodes that did not answer, as a host or a glob could.
func (c counterScope) mayHaveMissed(matches []hosts.Match) bool {
	if len(c.names) != 1 || strings.ContainsAny(c.names[0], "*?") {
		return true
	}
	name := fabric.ParseName(c.names[0])
	if name != (fabric.Name{Text: name.Text}) {
		return false // an address
	}
	return slices.ContainsFunc(matches, func(m hosts.Match) bool { return !m.Node.IsSwitch() && !isCalled(m.Node, name.Text) })
}

// isCalled reports whether name is the whole of n's description or mapped name.
func isCalled(n *snapshot.Node, name string) bool {
	return strings.EqualFold(name, strings.TrimSpace(n.Description)) || strings.EqualFold(name, strings.TrimSpace(n.MappedName))
}
