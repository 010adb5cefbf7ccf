package collect

import (
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// A scope is the part of a snapshot that lies around some ports. It goes as far as the snapshot
// is known, and includes the next thing to read there. So one walk serves both to cut
// down a whole snapshot, and to tell a reader that starts with nothing what to ask for.
type scope struct {
	ports  map[*snapshot.Port]bool
	cables map[*snapshot.Port]bool // by each end that is known
	blocks map[tableBlock]bool
	leaves map[*snapshot.Node]bool // whose ports are all read, to find those that are not active

	// passed has the LID last followed through each switch. It ends loops, and routes that merge.
	passed map[*snapshot.Node]mad.LID
}

type tableBlock struct {
	node   *snapshot.Node
	number int
}

func newScope(s *snapshot.Snapshot, around []*snapshot.Port, config Config) *scope {
	sc := &scope{
		ports: map[*snapshot.Port]bool{}, cables: map[*snapshot.Port]bool{}, blocks: map[tableBlock]bool{},
		leaves: map[*snapshot.Node]bool{}, passed: map[*snapshot.Node]mad.LID{},
	}
	for _, name := range config.Around {
		if exits, ok := parseRoute(name); ok {
			sc.addExits(s.Origin, exits)
		}
	}
	// Ports on one leaf share their routes, so each LID is followed from each leaf once.
	starts := map[*snapshot.Node][]*snapshot.Port{}
	for _, end := range around {
		if sc.addPort(end); end.Node.IsSwitch() {
			starts[end.Node] = append(starts[end.Node], end)
		}
		for _, p := range cablesOf(end) {
			if far := sc.addCable(p); far != nil && far.Node.IsSwitch() && !p.Node.IsSwitch() {
				starts[far.Node] = append(starts[far.Node], end)
				sc.leaves[far.Node] = !config.CablesOnly
			}
		}
	}
	if config.CablesOnly {
		return sc
	}
	for _, to := range around {
		for offset := range mad.LID(1) << to.LMC {
			for start, from := range starts {
				if len(from) > 1 || from[0] != to {
					sc.addRoute(start, to.LID+offset)
				}
			}
		}
	}
	return sc
}

// cablesOf returns the ports whose cables belong to an end port: an adapter's planes, or all of a switch's.
func cablesOf(end *snapshot.Port) (ports []*snapshot.Port) {
	for number := 1; number < len(end.Node.Ports); number++ {
		p := &end.Node.Ports[number]
		if end.Node.IsSwitch() || p == end || !end.Node.IsSwitch() && p.GUID == end.GUID && p.Peer != nil {
			ports = append(ports, p)
		}
	}
	return ports
}

func (sc *scope) addPort(p *snapshot.Port) { sc.ports[p], sc.ports[p.EndPort()] = true, true }

// addCable returns the far end, if that is known.
func (sc *scope) addCable(p *snapshot.Port) *snapshot.Port {
	if !sc.cables[p] {
		sc.addPort(p)
		sc.cables[p] = true
		if p.Peer != nil {
			sc.addCable(p.Peer)
		}
	}
	return p.Peer
}

// addRouteFrom is addRoute for a port of any node.
func (sc *scope) addRouteFrom(from *snapshot.Port, to mad.LID) {
	if from.Node.IsSwitch() {
		sc.addRoute(from.Node, to)
	} else if leaf := sc.addCable(from); leaf != nil {
		sc.addRoute(leaf.Node, to)
	}
}

// addRoute follows the tables from a switch to a LID.
func (sc *scope) addRoute(at *snapshot.Node, to mad.LID) {
	for to.IsUnicast() && at.IsSwitch() && sc.passed[at] != to {
		sc.passed[at] = to
		sc.blocks[tableBlock{at, int(to) / snapshot.BlockSize}] = true
		exit, _ := at.Forwarding.Lookup(to)
		if exit == 0 || exit == snapshot.NoRoute || at.Port(int(exit)) == nil {
			return
		}
		far := sc.addCable(&at.Ports[exit])
		if far == nil {
			return
		}
		at = far.Node
	}
}

// addExits follows a directed route as far as it is known. It returns the port at its end, or nil.
func (sc *scope) addExits(origin *snapshot.Port, exits []uint8) *snapshot.Port {
	if origin == nil {
		return nil
	}
	sc.addPort(origin)
	at := origin
	for hop, exit := range exits {
		p := at.Node.Port(int(exit))
		if p == nil || exit == 0 || !at.Node.IsSwitch() && (hop > 0 || p != origin) {
			return nil
		}
		if at = sc.addCable(p); at == nil {
			return nil
		}
	}
	return at
}

// parseRoute returns the exits of a name that is a directed route, such as 0,1,17.
func parseRoute(name string) (exits []uint8, ok bool) {
	name = strings.TrimSpace(name)
	path, err := qp0.ParsePath(name)
	if err != nil || name != "0" && !strings.HasPrefix(name, "0,") {
		return nil, false
	}
	for _, field := range strings.Split(path.String(), ",")[1:] {
		exit, _ := strconv.ParseUint(field, 10, 8) // a Path prints nothing else
		exits = append(exits, uint8(exit))
	}
	return exits, true
}
