package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// A Resolver finds what names mean in one snapshot, which need have no cables.
// Any number of goroutines may use it at once. It takes these forms:
//
//	13, 0x0002c90300000a01, fe80::2:c903:0:a01   a LID, a GUID or a GID
//	gpu01 mlx5_0, leaf04                         a description, a mapped name or a switch's host name
//	0,1,17                                       a directed route from the snapshot's origin
//	gpu01, gpu01:mlx5_0                          all adapters of a host, or one
//	gpu[01-08,12], gpu*                          a hostlist or a glob
//	leaf04/7, leaf04/1-8,12                      ports
//
// The last three combine, as in leaf[01-04]/1-8 and gpu*:mlx5_0. A name that is
// found whole wins over the other readings, and an address wins over a description.
// Letter case and spaces at the edges do not count.
type Resolver struct {
	snapshot *snapshot.Snapshot
	// These narrow down the end ports that package nodename then ranks.
	byLID  map[mad.LID][]*snapshot.Port
	byGUID map[mad.GUID][]*snapshot.Port
	byText map[string][]*snapshot.Port

	hosts  map[string]*Host
	hostOf []*Host
}

// NewResolver indexes the names and addresses that s has now.
func NewResolver(s *snapshot.Snapshot) *Resolver {
	r := &Resolver{
		snapshot: s, byLID: map[mad.LID][]*snapshot.Port{}, byGUID: map[mad.GUID][]*snapshot.Port{},
		byText: map[string][]*snapshot.Port{}, hosts: map[string]*Host{},
	}
	for _, n := range s.Nodes {
		for _, p := range (Match{Node: n}).EndPorts() {
			index(r.byLID, p, p.LID)
			index(r.byGUID, p, p.GUID, n.Info.NodeGUID)
			index(r.byText, p, nodename.Key(n.Description), nodename.Key(n.MappedName), nodename.Key(nodename.SwitchName(n.Description)))
		}
	}
	var hosts []*Host
	hosts, r.hostOf = inferHosts(s)
	for _, h := range hosts {
		r.hosts[nodename.Key(h.Name)] = h
	}
	return r
}

func index[K comparable](ports map[K][]*snapshot.Port, p *snapshot.Port, keys ...K) {
	var zero K
	for i, key := range keys {
		if key != zero && !slices.Contains(keys[:i], key) {
			ports[key] = append(ports[key], p)
		}
	}
}

// Resolve returns all that the names mean, in their order and without repeats.
//
// If some match nothing, the error is a [*NotFoundError], and the matches of the others
// come with it. A description that several nodes share gives an [*AmbiguousError].
func (r *Resolver) Resolve(names ...string) ([]Match, error) {
	q := query{Resolver: r, seen: map[Match]bool{}, done: map[string]bool{}}
	for _, name := range names {
		if err := q.add(strings.TrimSpace(name)); err != nil {
			return nil, err
		}
	}
	if len(q.missing) > 0 {
		return q.matches, &NotFoundError{Names: q.missing, Nearest: r.nearest(q.missing[0])}
	}
	return q.matches, nil
}

// EndPorts is [Resolver.Resolve] for callers that want addresses: see [Match.EndPorts].
func (r *Resolver) EndPorts(names ...string) (ports []*snapshot.Port, err error) {
	matches, err := r.Resolve(names...)
	seen := map[*snapshot.Port]bool{}
	for _, m := range matches {
		for _, p := range m.EndPorts() {
			if !seen[p] {
				seen[p], ports = true, append(ports, p)
			}
		}
	}
	return ports, err
}

// One returns the end port of the one node that name means. Of an adapter's ports
// that is the lowest, unless name picks another. Several nodes give an [*AmbiguousError].
func (r *Resolver) One(name string) (*snapshot.Port, error) {
	ports, err := r.EndPorts(name)
	if err != nil {
		return nil, err
	}
	if !onOneNode(ports) {
		return nil, &AmbiguousError{Name: strings.TrimSpace(name), Matches: ports}
	}
	return ports[0], nil
}

func onOneNode(ports []*snapshot.Port) bool {
	return !slices.ContainsFunc(ports, func(p *snapshot.Port) bool { return p.Node != ports[0].Node })
}

// whole returns what text means as an address, a description, a mapped name or a host, or nil.
func (r *Resolver) whole(text string) ([]Match, error) {
	name, key := nodename.Parse(text), nodename.Key(text)
	ports, closeness := nodename.Closest(name, slices.Values(r.candidates(name, key)), identify)
	host := r.hosts[key]
	switch {
	case len(ports) == 0 && host == nil:
		return nil, nil
	case len(ports) > 0 && onOneNode(ports):
		if closeness == nodename.ByPortAddress {
			return []Match{addressed(ports[0])}, nil
		}
		return []Match{{Node: ports[0].Node}}, nil
	case host == nil || closeness > nodename.ByText || slices.ContainsFunc(ports, func(p *snapshot.Port) bool { return r.hostOf[p.Node.Index] != host }):
		return nil, &AmbiguousError{Name: text, Matches: ports}
	}
	// Some sites give every adapter of a host just the host's name.
	return wholeNodes(host.Adapters), nil
}

func (r *Resolver) candidates(name nodename.Name, key string) []*snapshot.Port {
	const maxLMC = 7
	ports := slices.Concat(r.byText[key], r.byGUID[cmp.Or(name.GUID, name.GID.GUID())])
	for below := range min(name.LID, 1<<maxLMC) {
		ports = append(ports, r.byLID[name.LID-below]...)
	}
	slices.SortFunc(ports, (*snapshot.Port).Compare)
	return slices.Compact(ports)
}

func identify(p *snapshot.Port) (nodename.Identity, string) {
	n := p.Node
	return nodename.Identity{NodeGUID: n.Info.NodeGUID, PortGUID: p.GUID, Description: n.Description, LID: p.LID, LMC: p.LMC, Port: p.Number}, n.MappedName
}

// addressed returns what an address of p stands for.
func addressed(p *snapshot.Port) Match {
	if p.Node.IsSwitch() {
		return Match{Node: p.Node}
	}
	return Match{p.Node, p}
}

func wholeNodes(nodes []*snapshot.Node) []Match {
	matches := make([]Match, len(nodes))
	for i, n := range nodes {
		matches[i].Node = n
	}
	return matches
}

// follow returns the port at which a directed route such as 0,1,17 arrives.
func (r *Resolver) follow(route string) (*snapshot.Port, error) {
	path, err := qp0.ParsePath(route)
	if err != nil {
		return nil, err
	}
	at := r.snapshot.Origin
	if at == nil {
		return nil, errors.New("a directed route needs the port from which the fabric was read, which is not known")
	}
	for hop, exit := range strings.Split(path.String(), ",")[1:] {
		number, _ := strconv.Atoi(exit) // ParsePath has checked it
		out := at.Node.Port(number)
		if out == nil || out.Peer == nil || hop > 0 && !at.Node.IsSwitch() {
			return nil, fmt.Errorf("%w: the route %s leads nowhere from port %d of %v", ErrNotFound, route, number, at.Node)
		}
		at = out.Peer
	}
	return at, nil
}
