package collect

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// Cut returns the part of a whole snapshot that [Fabric] would have read around the same
// nodes. It uses the Around and CablesOnly of config, and returns s itself without the first.
// It does not change s, whose raw attributes and counters the result shares.
func Cut(s *snapshot.Snapshot, config Config) (*snapshot.Snapshot, error) {
	if len(config.Around) == 0 {
		return s, nil
	}
	named, err := resolve(s, config.Around, config.CablesOnly)
	if err != nil {
		return nil, err
	}
	return cut(s, named, config), nil
}

// A selection is what some names mean.
type selection struct {
	ports             []*snapshot.Port
	absent, elsewhere []string
}

// resolve finds names in s. One that matches nothing is a finding for a check, and otherwise an error.
func resolve(s *snapshot.Snapshot, names []string, cablesOnly bool) (named selection, err error) {
	named.ports, err = hosts.NewResolver(s).EndPorts(names...)
	if missing, ok := errors.AsType[*hosts.NotFoundError](err); ok && !cablesOnly {
		named.absent, err = missing.Names, nil
	}
	if err != nil || cablesOnly || allAddresses(names) {
		return named, err
	}
	named.ports = append(named.ports, unnamedPorts(s, named.ports)...)
	asked := nodesOf(named.ports)
	for _, n := range s.Nodes {
		if n.Info.NodeType == wire.NodeCA && !asked[n] {
			named.elsewhere = append(named.elsewhere, n.Name())
		}
	}
	slices.Sort(named.elsewhere)
	return named, nil
}

// allAddresses reports whether the names are LIDs and directed routes, which need no list of the nodes.
func allAddresses(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, isRoute := parseRoute(name)
		return !isRoute && parseLID(name) == 0
	})
}

func parseLID(name string) mad.LID { return nodename.Parse(strings.TrimSpace(name)).LID }

// A cutter copies a scope into a snapshot of its own.
type cutter struct {
	*scope
	twins map[*snapshot.Node]*snapshot.Node
}

func cut(s *snapshot.Snapshot, named selection, config Config) *snapshot.Snapshot {
	c := cutter{newScope(s, named.ports, config), map[*snapshot.Node]*snapshot.Node{}}
	part := &snapshot.Snapshot{
		Start: s.Start, End: s.End, Source: s.Source, Simulated: s.Simulated, Parts: s.Parts,
		Around: []*snapshot.Port{}, Absent: named.absent, Elsewhere: named.elsewhere,
	}
	managers := s.Managers
	if config.CablesOnly {
		managers, part.Parts = nil, part.Parts&^snapshot.Managers
	}
	for _, m := range managers {
		c.addPort(m.Port)
	}
	c.addIdlePorts(s.Source)
	c.copyNodes(part)
	for p := range c.ports {
		c.copyPort(p)
	}
	for p := range c.ports {
		if twin := c.twin(p); pkeyEntries(twin) == 0 {
			twin.PKeys = nil
		}
	}
	for block := range c.blocks {
		c.copyBlock(block)
	}
	for _, n := range part.Nodes {
		trimUnread(n.Forwarding)
	}
	for _, p := range named.ports {
		part.Around = append(part.Around, c.twin(p))
	}
	slices.SortFunc(part.Around, (*snapshot.Port).Compare)
	part.Around = slices.Compact(part.Around)
	for _, m := range managers {
		part.Managers = append(part.Managers, snapshot.Manager{Port: c.twin(m.Port), Info: m.Info})
	}
	slices.SortFunc(part.Managers, func(a, b snapshot.Manager) int { return a.Port.Compare(b.Port) })
	part.Origin = c.twin(s.Origin)
	c.copyGaps(s, part)
	return part
}

// addIdlePorts adds the leaves' ports that are not known to be active. The tables avoid
// a dead cable, so no route shows it. An active one that no route takes is someone else's.
func (c *cutter) addIdlePorts(source snapshot.Source) {
	for leaf, wanted := range c.leaves {
		for number := 1; wanted && number < len(leaf.Ports); number++ {
			if p := &leaf.Ports[number]; p.State != mad.PortActive && source != snapshot.FromFile {
				c.addPort(p)
			}
		}
	}
}

func (c *cutter) copyNodes(part *snapshot.Snapshot) {
	for p := range c.ports {
		c.twins[p.Node] = nil
	}
	for _, n := range slices.SortedFunc(maps.Keys(c.twins), func(a, b *snapshot.Node) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Info.NodeGUID, b.Info.NodeGUID))
	}) {
		twin := part.AddNode(n.Info, n.Description)
		twin.MappedName, twin.Switch, twin.Registers = n.MappedName, n.Switch, n.Registers
		if !n.IsSwitch() {
			twin.Ports[n.Info.LocalPort].GUID = 0 // unless that port is in scope
		}
		c.twins[n] = twin
	}
}

// twin returns the copy of a port, or nil if it is out of scope.
func (c *cutter) twin(p *snapshot.Port) *snapshot.Port {
	if !c.ports[p] {
		return nil
	}
	return &c.twins[p.Node].Ports[p.Number]
}

func (c *cutter) copyPort(p *snapshot.Port) {
	twin := c.twin(p)
	*twin = *p
	twin.Node, twin.Peer = c.twins[p.Node], nil
	if c.cables[p] {
		twin.Peer = c.twin(p.Peer)
	}
}

func (c *cutter) copyBlock(block tableBlock) {
	from, twin, first := block.node.Forwarding, c.twins[block.node], block.number*snapshot.BlockSize
	if _, read := from.Lookup(mad.LID(first)); !read {
		return
	}
	if twin.Forwarding == nil {
		twin.Forwarding = unreadTable(len(from.Ports))
	}
	if first < len(from.Ports) {
		storeBlock(twin, block.number, from.Ports[first:min(first+snapshot.BlockSize, len(from.Ports))])
	}
}

func (c *cutter) copyGaps(s, part *snapshot.Snapshot) {
	lacksBlock := map[*snapshot.Node]bool{}
	for block := range c.blocks {
		if _, read := block.node.Forwarding.Lookup(mad.LID(block.number * snapshot.BlockSize)); !read {
			lacksBlock[block.node] = true
		}
	}
	for _, gap := range s.Gaps {
		switch twin := c.twin(gap.Port); {
		case twin == nil,
			gap.Missing == snapshot.ItemNeighbour && !c.cables[gap.Port],
			gap.Missing == snapshot.ItemForwarding && !lacksBlock[gap.Port.Node],
			gap.Missing == snapshot.ItemPKeys && pkeyEntries(twin) == 0,
			gap.Missing == snapshot.ItemManager && !part.Parts.Has(snapshot.Managers):
		default:
			part.Gaps = append(part.Gaps, snapshot.Gap{Port: twin, Missing: gap.Missing, Err: gap.Err})
		}
	}
	sortGaps(part)
	part.Gaps = slices.CompactFunc(part.Gaps, func(a, b snapshot.Gap) bool { return a.Port == b.Port && a.Missing == b.Missing })
}
