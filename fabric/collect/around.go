package collect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
)

var errUnreached = errors.New("the SA lists it, but no route leads there (its link may have just failed)")

// around reads the cables, managers and tables around the named nodes.
func (c *collector) around(ctx context.Context) (*snapshot.Snapshot, error) {
	k := &seeker{sweeper: newSweeper(c.smps, c.config), asked: map[question]bool{}}
	defer k.pipeline.Close()
	if refused := k.start(ctx, c.smps); errors.Is(refused, errors.ErrUnsupported) {
		if err := c.connectSA(ctx); err != nil {
			return nil, errors.Join(refused, err)
		}
		return c.aroundFromSA(ctx)
	} else if refused != nil {
		return nil, refused
	}
	var d *directory
	noSA := c.connectSA(ctx)
	if noSA == nil {
		d, noSA = readDirectory(ctx, c.sa, c.config)
	}
	var named selection
	var err error
	switch {
	case noSA == nil:
		named, err = k.seek(ctx, d)
	case paced.IsFatal(ctx, noSA):
		err = noSA
	default:
		if c.config.OnSweep != nil {
			c.config.OnSweep(noSA)
		}
		named, err = k.sweep(ctx)
	}
	if err != nil {
		return nil, err
	}
	if c.wantsManagers() {
		if err := c.add(ctx, k.Snapshot, snapshot.Managers); err != nil {
			return nil, err
		}
		k.Managers = append(k.Managers, k.lostManagers...)
	}
	endStage(k.Snapshot, c.tables())
	return cut(k.Snapshot, named, c.config), nil
}

func (c *collector) wantsManagers() bool {
	return c.config.Parts.Has(snapshot.Managers) && !c.config.CablesOnly
}

// tables returns the part that following routes has read, whether or not it was asked for.
func (c *collector) tables() snapshot.Parts {
	if c.config.CablesOnly {
		return 0
	}
	return snapshot.Forwarding
}

// aroundFromSA takes all the cables, which costs four queries, and only the tables on the way.
func (c *collector) aroundFromSA(ctx context.Context) (*snapshot.Snapshot, error) {
	s, err := CablingFromSA(ctx, c.sa, c.config)
	if err != nil {
		return nil, err
	}
	named, err := resolve(s, c.config.Around, c.config.CablesOnly)
	if err == nil && c.wantsManagers() {
		err = ManagersFromSA(ctx, c.sa, s)
	}
	if err != nil {
		return nil, err
	}
	used, asked := usedBlocks(s), map[*snapshot.Node]bool{}
	for known := -1; known < len(asked); {
		known = len(asked)
		for block := range newScope(s, named.ports, c.config).blocks {
			if asked[block.node] {
				continue
			}
			asked[block.node] = true
			if err := tableFromSA(ctx, c.sa, s, block.node, used); err != nil {
				return nil, err
			}
		}
	}
	endStage(s, c.tables())
	return cut(s, named, c.config), nil
}

// A seeker reads a scope in rounds, each of which goes one step further along every route.
type seeker struct {
	*sweeper
	asked map[question]bool
	// routes are directed routes to ports that the tables do not lead to.
	routes       [][]uint8
	lostManagers []snapshot.Manager
}

// sweep finds the named nodes without an SA.
func (k *seeker) sweep(ctx context.Context) (selection, error) {
	k.spread()
	if err := k.drain(ctx); err != nil {
		return selection{}, err
	}
	if err := k.finish(ctx); err != nil {
		return selection{}, err
	}
	named, err := resolve(k.Snapshot, k.config.Around, k.config.CablesOnly)
	if err != nil {
		return named, err
	}
	return named, k.complete(ctx, func() *scope { return newScope(k.Snapshot, named.ports, k.config) })
}

// seek goes to the ports that the names mean in the directory.
func (k *seeker) seek(ctx context.Context, d *directory) (selection, error) {
	var names, routes []string
	for _, name := range k.config.Around {
		if _, isRoute := parseRoute(name); isRoute {
			routes = append(routes, name)
		} else {
			names = append(names, name)
		}
	}
	listed, err := d.resolve(ctx, names, k.config.CablesOnly)
	if err != nil {
		return listed, err
	}
	sought := slices.Concat(listed.ports, d.managers)
	if err := k.approach(ctx, d, sought); err != nil {
		return listed, err
	}
	if err := k.finish(ctx); err != nil {
		return listed, err
	}
	named, err := resolve(k.Snapshot, routes, k.config.CablesOnly)
	if err != nil {
		return named, err
	}
	named.absent, named.elsewhere = listed.absent, listed.elsewhere
	for _, p := range named.ports {
		named.elsewhere = slices.DeleteFunc(named.elsewhere, func(name string) bool { return name == p.Node.Name() })
	}
	var lost []*snapshot.Port
	for _, p := range sought {
		if k.endPorts[p.GUID] == nil {
			lost = append(lost, p)
		}
	}
	for _, p := range listed.ports {
		named.ports = append(named.ports, k.standIn(p))
	}
	for _, p := range d.managers {
		if slices.Contains(lost, p) {
			k.lostManagers = append(k.lostManagers, snapshot.Manager{Port: k.standIn(p)})
		}
	}
	if err := k.complete(ctx, func() *scope { return newScope(k.Snapshot, named.ports, k.config) }); err != nil {
		return named, err
	}
	return named, k.finish(ctx)
}

// approach finds a directed route to each of the directory's ports: along the tables
// or, where they fail and for adapters that may have planes, along the SA's cables.
func (k *seeker) approach(ctx context.Context, d *directory, sought []*snapshot.Port) error {
	way := func() *scope {
		sc := newScope(k.Snapshot, nil, k.config)
		for _, exits := range k.routes {
			sc.addExits(k.Origin, exits)
		}
		for _, p := range sought {
			if k.endPorts[p.GUID] == nil {
				sc.addRouteFrom(k.Origin, p.LID)
			}
		}
		return sc
	}
	if err := k.complete(ctx, way); err != nil {
		return err
	}
	var doubtful []*snapshot.Port
	for _, p := range sought {
		if k.endPorts[p.GUID] == nil || mayHavePlanes(p.Node) {
			doubtful = append(doubtful, p)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	var err error
	if k.routes, err = d.routesTo(ctx, k.Origin, doubtful); err != nil {
		return fmt.Errorf("find a way to %v: %w", doubtful[0], err)
	}
	return k.complete(ctx, way)
}

// mayHavePlanes reports whether n is an adapter with several ports, not all of which the SA lists.
func mayHavePlanes(n *snapshot.Node) bool {
	return !n.IsSwitch() && slices.ContainsFunc(n.Ports[1:], func(p snapshot.Port) bool { return p.LID == 0 })
}

// standIn returns the port that was found for one of the directory, or else adds a copy of that with a gap.
func (k *seeker) standIn(listed *snapshot.Port) *snapshot.Port {
	if p := k.endPorts[listed.GUID]; p != nil {
		return p.FirstPlane()
	}
	n := k.nodes[listed.Node.Info.NodeGUID]
	if n == nil || len(n.Ports) != len(listed.Node.Ports) {
		n = k.AddNode(listed.Node.Info, listed.Node.Description)
		k.nodes[n.Info.NodeGUID] = n
	}
	p := &n.Ports[listed.Number]
	p.GUID, p.LID, p.LMC, k.endPorts[listed.GUID] = listed.GUID, listed.LID, listed.LMC, p
	k.Gaps = append(k.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemPortInfo, Err: errUnreached})
	return p
}

// complete asks for what a scope lacks, until it has stopped growing.
func (k *seeker) complete(ctx context.Context, current func() *scope) error {
	for {
		if err := k.drain(ctx); err != nil {
			return err
		}
		interpret(k.Snapshot)
		silent := silentNodes(k.Snapshot)
		for _, q := range k.lacking(current()) {
			k.asked[q] = true
			if silent[q.port.Node] && q.item != snapshot.ItemNeighbour {
				k.Gaps = append(k.Gaps, snapshot.Gap{Port: q.port, Missing: q.item, Err: errNotAsked})
			} else {
				q.submit(k.pipeline)
			}
		}
		if k.pipeline.Len() == 0 {
			return nil
		}
	}
}

// lacking returns the questions that a scope raises and that were not asked yet, spread over the nodes.
func (k *seeker) lacking(sc *scope) []question {
	questions := map[question]bool{}
	for block := range sc.blocks {
		// A LID above the table's top needs no SMP, but the table must exist to say so.
		if n := block.node; block.number*snapshot.BlockSize < tableSize(n) {
			questions[question{&n.Ports[0], snapshot.ItemForwarding, block.number}] = true
		} else if n.Forwarding == nil && tableSize(n) > 0 {
			n.Forwarding = unreadTable(tableSize(n))
		}
	}
	if !k.spreads {
		k.addPortQuestions(sc, questions)
	}
	maps.DeleteFunc(questions, func(q question, _ bool) bool { return k.asked[q] })
	return slices.SortedFunc(maps.Keys(questions), question.compare)
}

// addPortQuestions leaves out end ports, which are read as soon as they are found.
func (k *seeker) addPortQuestions(sc *scope, questions map[question]bool) {
	for leaf, wanted := range sc.leaves {
		for number := 1; wanted && number < len(leaf.Ports); number++ {
			sc.addPort(&leaf.Ports[number])
		}
	}
	for p := range sc.ports {
		if p != p.EndPort() && k.reached(p) {
			questions[question{port: p, item: snapshot.ItemPortInfo}] = true
		}
	}
	for p := range sc.cables {
		if p.Peer == nil && p.State > mad.PortDown && k.leadsOn(p) {
			questions[question{port: p, item: snapshot.ItemNeighbour}] = true
		}
	}
}

// reached tells a port from a stand-in, whose empty route would lead to the local node.
func (k *seeker) reached(p *snapshot.Port) bool {
	return p.EndPort() == k.Origin || p.EndPort().Path.Hops() > 0
}
