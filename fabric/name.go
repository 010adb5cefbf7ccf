package fabric

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad"
)

// ErrNotFound reports a name that matches no node.
var ErrNotFound = errors.New("no such node")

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
func ParseName(s string) Name {
	n := Name{Text: strings.TrimSpace(s)}
	text := strings.ToLower(n.Text)
	digits, isHex := strings.CutPrefix(text, "0x")
	base := 10
	if isHex {
		base = 16
	}
	// Leading zeros up to a GUID's length mean a GUID, however small.
	if lid, err := strconv.ParseUint(digits, base, 16); err == nil && len(digits) <= 5 && mad.LID(lid).IsUnicast() {
		n.LID = mad.LID(lid)
	} else if guid, ok := guidInID(n.Text); ok {
		n.GUID = guid
	} else if gid, err := mad.ParseGID(text); err == nil {
		n.GID = gid
	} else if guid, err := mad.ParseGUID(text); err == nil && (isHex || len(text) >= 12) {
		n.GUID = guid
	}
	return n
}

// guidInID reads a node ID as ibnetdiscover makes them, such as S-0002c90300000001.
func guidInID(id string) (mad.GUID, bool) {
	if len(id) != 18 || id[1] != '-' || !strings.ContainsAny(id[:1], "SHRshr") {
		return 0, false
	}
	guid, err := strconv.ParseUint(id[2:], 16, 64)
	return mad.GUID(guid), err == nil
}

// A closeness ranks the ways in which a name can match. Addresses outrank
// text, so that no host can take another's traffic by describing itself as one.
type closeness int

const (
	noMatch closeness = iota
	byHostName
	byText
	byNodeGUID
	byPortAddress
)

func (n Name) closeness(id Identity, names NameMap) closeness {
	sameText := func(s string) bool { return n.Text != "" && strings.EqualFold(n.Text, strings.TrimSpace(s)) }
	switch {
	case id.LID.IsUnicast() && n.LID >= id.LID && (n.LID-id.LID)>>id.LMC == 0,
		n.GUID != 0 && n.GUID == id.PortGUID,
		!n.GID.IsZero() && !n.GID.IsMulticast() && n.GID.GUID() == id.PortGUID:
		return byPortAddress
	case n.GUID != 0 && n.GUID == id.NodeGUID:
		return byNodeGUID
	case sameText(id.Description), sameText(names[id.NodeGUID]):
		return byText
	case sameText(hostName(id.Description)):
		return byHostName
	}
	return noMatch
}

// hostName returns the "leaf01" of a managed switch's "MF0;leaf01:MQM9700/U1", or "".
func hostName(description string) string {
	_, rest, _ := strings.Cut(description, ";")
	if name, _, ok := strings.Cut(rest, ":"); ok && strings.HasPrefix(description, "MF") {
		return name
	}
	return ""
}

// Match returns the one of ports that n names. An address is tried first (a
// GID by its GUID half), then descriptions and the names in names, which may
// be nil, ignoring letter case and spaces at their edges; and last the host
// name within a switch's "MF0;leaf01:MQM9700/U1". A name for a node
// with several ports means the one with the lowest number.
//
// The error wraps [ErrNotFound] or is an [*AmbiguousError].
func (n Name) Match(ports iter.Seq[Identity], names NameMap) (Identity, error) {
	var matches []Identity
	best := byHostName
	for id := range ports {
		switch c := n.closeness(id, names); {
		case c > best:
			best, matches = c, append(matches[:0], id)
		case c == best:
			matches = append(matches, id)
		}
	}
	if len(matches) == 0 {
		return Identity{}, fmt.Errorf("%w: %q matches no LID, GUID, GID or description", ErrNotFound, n.Text)
	}
	if slices.ContainsFunc(matches, func(id Identity) bool { return id.NodeGUID != matches[0].NodeGUID }) {
		return Identity{}, &AmbiguousError{Name: n.Text, Matches: matches}
	}
	return slices.MinFunc(matches, func(a, b Identity) int { return int(a.Port) - int(b.Port) }), nil
}

// Find returns the end port that name means, by the rules of [Name.Match].
// A node without cables is found too, by its port 1.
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
