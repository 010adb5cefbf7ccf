package fabric

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
)

// ErrNotFound reports a name that matches no node.
var ErrNotFound = nodename.ErrNotFound

// An Identity is what an end port can be called by. An SA's NodeRecord holds
// all of it but the LMC.
type Identity struct {
	NodeGUID    mad.GUID
	PortGUID    mad.GUID
	Description string
	LID         mad.LID
	LMC         uint8
	Port        uint8
}

// An AmbiguousError reports a name that matches several nodes.
type AmbiguousError struct {
	Name    string
	Matches []Identity // every end port that matches
}

// Error lists the matches, one to a line.
func (e *AmbiguousError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%q matches %d ports; choose one by GUID or LID:", e.Name, len(e.Matches))
	for _, m := range e.Matches {
		fmt.Fprintf(&b, "\n  %v  LID %-5d  %q", m.PortGUID, m.LID, m.Description)
	}
	return b.String()
}

// A Name is what a person typed to mean a node, with each address that it can
// be read as. The others are zero.
type Name struct {
	Text string   // without spaces at its edges
	LID  mad.LID  // from a decimal number, or a hexadecimal one after 0x
	GUID mad.GUID // of a node or of a port
	GID  mad.GID
}

// ParseName reads s as a LID, a GUID or a GID. Any text can be a description,
// so it never fails.
//
// A GUID starts with 0x, or with S-, H- or R- as in topology files, or has
// at least 12 digits, so that a host called "db01" is not taken for one.
func ParseName(s string) Name { return Name(nodename.Parse(s)) }

// Match returns the one of ports that n names. An address is tried first (a
// GID by its GUID half), then descriptions and the names in names, which may
// be nil, ignoring letter case and spaces at their edges; and last the host
// name within a switch's "MF0;leaf01:MQM9700/U1". A name for a node
// with several ports means the one with the lowest number.
//
// The error wraps [ErrNotFound] or is an [*AmbiguousError].
func (n Name) Match(ports iter.Seq[Identity], names NameMap) (Identity, error) {
	matches, _ := nodename.Closest(nodename.Name(n), ports, func(id Identity) (nodename.Identity, string) {
		return nodename.Identity(id), names[id.NodeGUID]
	})
	if len(matches) == 0 {
		return Identity{}, fmt.Errorf("%w: %q matches no LID, GUID, GID or description", ErrNotFound, n.Text)
	}
	if slices.ContainsFunc(matches, func(id Identity) bool { return id.NodeGUID != matches[0].NodeGUID }) {
		return Identity{}, &AmbiguousError{Name: n.Text, Matches: matches}
	}
	return slices.MinFunc(matches, func(a, b Identity) int { return int(a.Port) - int(b.Port) }), nil
}

// Find returns the end port that name means, by the rules of [Name.Match].
// A node without cables is found too, by its port 1. Package hosts also resolves
// hosts, hostlists, globs and ports.
func (t *Topology) Find(name string) (*Port, error) {
	id, err := ParseName(name).Match(t.identities, t.Names)
	if err != nil {
		return nil, err
	}
	return t.Node(id.NodeGUID).Port(int(id.Port)), nil
}

func (t *Topology) identities(yield func(Identity) bool) {
	for _, n := range t.Nodes {
		reachable := false
		for i := range n.Ports {
			if p := &n.Ports[i]; p.needsLID() {
				if reachable = true; !yield(p.identity()) {
					return
				}
			}
		}
		if !reachable && !yield(n.Ports[1].identity()) {
			return
		}
	}
}

func (p *Port) identity() Identity {
	return Identity{NodeGUID: p.Node.GUID, PortGUID: p.GUID, Description: p.Node.Description, LID: p.LID, LMC: p.LMC, Port: p.Number}
}
