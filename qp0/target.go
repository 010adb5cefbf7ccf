package qp0

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad"
)

// MaxHops is the length of the longest directed route.
const MaxHops = 63

// A Path is a directed route: the port by which an SMP leaves each node, the
// local one first. It needs no LIDs. The zero Path leads to the local port.
type Path struct{ exits string }

// ParsePath reads the notation of infiniband-diags: "0", then each exit port, as in "0,1,17".
func ParsePath(s string) (Path, error) {
	parts := strings.Split(s, ",")
	if strings.TrimSpace(parts[0]) != "0" || len(parts) > MaxHops+1 {
		return Path{}, fmt.Errorf("%q is not a directed route: want 0 and up to %d exit ports, such as 0,1,17", s, MaxHops)
	}
	var p Path
	for _, part := range parts[1:] {
		port, err := strconv.ParseUint(strings.TrimSpace(part), 10, 8)
		if err != nil || port == 0 || port == 255 {
			return Path{}, fmt.Errorf("%q is not a directed route: %q is not a port from 1 to 254", s, part)
		}
		p = p.Then(uint8(port))
	}
	return p, nil
}

// Then returns the path that goes on through a port of the node at which p ends.
func (p Path) Then(port uint8) Path { return Path{p.exits + string([]byte{port})} }

// back returns the path that stops one node short, and the exit that it leaves out. p must have a hop.
func (p Path) back() (Path, uint8) {
	last := len(p.exits) - 1
	return Path{p.exits[:last]}, p.exits[last]
}

// Hops returns the number of cables on the path.
func (p Path) Hops() int { return len(p.exits) }

// String returns the notation that [ParsePath] reads.
func (p Path) String() string {
	text := []byte{'0'}
	for _, port := range []byte(p.exits) {
		text = strconv.AppendUint(append(text, ','), uint64(port), 10)
	}
	return string(text)
}

// A Target is where an SMP goes: to LID if that is set, and otherwise along
// Path. The zero Target is the local port.
type Target struct {
	LID  mad.LID
	Path Path
}

// String returns the LID or the directed route.
func (t Target) String() string {
	if t.LID != 0 {
		return "LID " + strconv.Itoa(int(t.LID))
	}
	return "directed route " + t.Path.String()
}
