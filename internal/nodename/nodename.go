// Package nodename holds the rules by which a whole name means one end port.
// Package hosts indexes by them, and package fabric scans by them.
package nodename

import (
	"errors"
	"iter"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/mad"
)

// ErrNotFound reports a name that matches no node.
var ErrNotFound = errors.New("no such node")

// An Identity is what an end port can be called by.
type Identity struct {
	NodeGUID    mad.GUID
	PortGUID    mad.GUID
	Description string
	LID         mad.LID
	LMC         uint8
	Port        uint8
}

// A Name is what a person typed, with the address that it can be read as, if any.
type Name struct {
	Text string
	LID  mad.LID
	GUID mad.GUID
	GID  mad.GID
}

// Parse reads s as a LID, a GUID or a GID. Any text can be a description, so it never fails.
func Parse(s string) Name {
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
	} else if guid, ok := GUIDInID(n.Text); ok {
		n.GUID = guid
	} else if gid, err := mad.ParseGID(text); err == nil {
		n.GID = gid
	} else if guid, err := mad.ParseGUID(text); err == nil && (isHex || len(text) >= 12) {
		n.GUID = guid
	}
	return n
}

// GUIDInID reads a node ID as ibnetdiscover makes them, such as S-0002c90300000001.
func GUIDInID(id string) (mad.GUID, bool) {
	if len(id) != 18 || id[1] != '-' || !strings.ContainsAny(id[:1], "SHRshr") {
		return 0, false
	}
	guid, err := strconv.ParseUint(id[2:], 16, 64)
	return mad.GUID(guid), err == nil
}

// A Closeness ranks the ways in which a name can match. Addresses outrank
// text, so that no host can take another's traffic by describing itself as one.
type Closeness int

// The ways to match, from worst to best.
const (
	NoMatch Closeness = iota
	BySwitchName
	ByText
	ByNodeGUID
	ByPortAddress
)

func (n Name) closeness(id Identity, mapped string) Closeness {
	sameText := func(s string) bool { return n.Text != "" && strings.EqualFold(n.Text, strings.TrimSpace(s)) }
	switch {
	case id.LID.IsUnicast() && n.LID >= id.LID && (n.LID-id.LID)>>id.LMC == 0,
		n.GUID != 0 && n.GUID == id.PortGUID,
		!n.GID.IsZero() && !n.GID.IsMulticast() && n.GID.GUID() == id.PortGUID:
		return ByPortAddress
	case n.GUID != 0 && n.GUID == id.NodeGUID:
		return ByNodeGUID
	case sameText(id.Description), sameText(mapped):
		return ByText
	case sameText(SwitchName(id.Description)):
		return BySwitchName
	}
	return NoMatch
}

// Closest returns the ports that n matches most closely. Identify gives a port's identity and its mapped name.
func Closest[P any](n Name, ports iter.Seq[P], identify func(P) (Identity, string)) (matches []P, best Closeness) {
	for p := range ports {
		switch c := n.closeness(identify(p)); {
		case c > best:
			best, matches = c, append(matches[:0], p)
		case c == best && c != NoMatch:
			matches = append(matches, p)
		}
	}
	return matches, best
}

// SwitchName returns the "leaf01" of a managed switch's "MF0;leaf01:MQM9700/U1", or "".
func SwitchName(description string) string {
	_, rest, _ := strings.Cut(description, ";")
	if name, _, ok := strings.Cut(rest, ":"); ok && strings.HasPrefix(description, "MF") {
		return name
	}
	return ""
}

// Key returns the same string for texts that differ only in letter case and in spaces at their edges.
func Key(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, strings.TrimSpace(text))
}
