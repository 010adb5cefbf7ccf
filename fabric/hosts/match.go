package hosts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
)

// A Match is a node that was named, or one port of it.
type Match struct {
	Node *snapshot.Node
	// Port is nil if the whole node was named. An adapter's LID, port GUID, GID
	// or directed route names one port, and a switch's names the whole switch.
	Port *snapshot.Port
}

// Ports returns the port that was named, or else all of the node's that can take a cable.
func (m Match) Ports() (ports []*snapshot.Port) {
	if m.Port != nil {
		return []*snapshot.Port{m.Port}
	}
	for number := 1; number < len(m.Node.Ports); number++ {
		ports = append(ports, &m.Node.Ports[number])
	}
	return ports
}

// EndPorts returns the ports that hold the addresses of what was named: port 0 of a switch,
// or those of an adapter that have a link or a LID. An adapter with none gives its first.
func (m Match) EndPorts() []*snapshot.Port {
	switch {
	case m.Node.IsSwitch() || len(m.Node.Ports) == 1:
		return []*snapshot.Port{&m.Node.Ports[0]}
	case m.Port != nil:
		return []*snapshot.Port{m.Port}
	}
	ports := slices.DeleteFunc(m.Ports(), func(p *snapshot.Port) bool { return !p.HasLink() && p.LID == 0 || p.FirstPlane() != p })
	if len(ports) == 0 {
		return []*snapshot.Port{&m.Node.Ports[1]}
	}
	return ports
}

// ErrNotFound reports a name that matches no node. It is the same error as fabric.ErrNotFound.
var ErrNotFound = nodename.ErrNotFound

// A NotFoundError reports names that match no node. It wraps [ErrNotFound].
type NotFoundError struct {
	Names   []string
	Nearest []string // up to three names that are spelled almost as the first is
}

// Error gives the names, and what may have been meant.
func (e *NotFoundError) Error() string {
	text := fmt.Sprintf("%v: %.200q", ErrNotFound, Fold(e.Names))
	if len(e.Names) == 1 {
		text = fmt.Sprintf("%v: %.200q matches no LID, GUID, GID or description", ErrNotFound, e.Names[0])
	}
	if len(e.Nearest) > 0 {
		text += "; nearest: " + strings.Trim(fmt.Sprintf("%q", e.Nearest), "[]")
	}
	return text
}

// Unwrap returns [ErrNotFound].
func (e *NotFoundError) Unwrap() error { return ErrNotFound }

// An AmbiguousError reports a name that matches several nodes where it must mean one.
type AmbiguousError struct {
	Name    string
	Matches []*snapshot.Port // every end port that matches
}

// Error lists the first ten matches, one to a line.
func (e *AmbiguousError) Error() string {
	const maxListed = 10
	var b strings.Builder
	fmt.Fprintf(&b, "%.200q matches %d ports; choose one by GUID or LID:", e.Name, len(e.Matches))
	for _, p := range e.Matches[:min(len(e.Matches), maxListed)] {
		fmt.Fprintf(&b, "\n  %v  LID %-5d  %q", p.GUID, p.LID, p.Node.Name())
	}
	if len(e.Matches) > maxListed {
		fmt.Fprintf(&b, "\n  and %d more", len(e.Matches)-maxListed)
	}
	return b.String()
}
