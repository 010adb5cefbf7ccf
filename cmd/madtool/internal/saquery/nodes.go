package saquery

import (
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A nodeView says which node records the options -N, -L and their like print, and how.
type nodeView uint8

const (
	viewRecords nodeView = iota
	viewAdapters
	viewLIDs
	viewFirstLID
	viewGUIDs
	viewNameOfLID
	viewNameOfGUID
)

var (
	allNodes = sa.RawQuery{Attr: wire.AttrNodeRecord}

	nodeLID         = locate(new(wire.NodeRecord), "lid")
	nodeType        = locate(new(wire.NodeRecord), "node_type")
	nodeGUID        = locate(new(wire.NodeRecord), "node_guid")
	nodePortGUID    = locate(new(wire.NodeRecord), "port_guid")
	nodeDescription = locate(new(wire.NodeRecord), "description")
)

func (c *Command) checkNodeView() error {
	switch {
	case c.nodeView == viewRecords, c.nodeView == viewAdapters:
	case len(c.operands) == 0:
		return failf(ExitUsage, "an operand is missing: -L, -l and -G need a name, -O a LID and -U a port GUID")
	case c.nodeView == viewNameOfLID:
		if n, _ := leadingNumber(c.operands[0]); mad.LID(n) == 0 {
			return failf(ExitUsage, "-O: want a LID, not %q", c.operands[0])
		}
	}
	return nil
}

// nodes filters here, because a name may be known only to the name map.
func (r *run) nodes() error {
	heading, d := "", r.look.nodeLine(r.nodeView)
	if r.nodeView == viewAdapters {
		heading = "   LID \"name\"\n================\n"
	}
	matches := r.nodeMatcher()
	return r.each(allNodes, heading, func(record []byte) error {
		if !matches(record) {
			return nil
		}
		r.out = d(r.out, record)
		if r.nodeView == viewFirstLID {
			return errEnough
		}
		return nil
	})
}

func (r *run) nodeMatcher() func(record []byte) bool {
	has := func(field span, wanted uint64) func([]byte) bool {
		return func(record []byte) bool { return field.number(record) == wanted }
	}
	switch {
	case r.nodeView == viewAdapters:
		return has(nodeType, uint64(wire.NodeCA))
	case len(r.operands) == 0:
		return func([]byte) bool { return true }
	case r.nodeView == viewNameOfLID:
		return has(nodeLID, r.number("-O", r.operands[0], 16))
	case r.nodeView == viewNameOfGUID:
		return has(nodePortGUID, r.number("-U", r.operands[0], 64))
	}
	var shown []byte
	return func(record []byte) bool {
		shown = r.look.nodeName(shown[:0], record, nodeDescription)
		return string(shown) == r.operands[0] || string(nodeDescription.text(record)) == r.operands[0]
	}
}

// lidOfName finds the first node with this description, or else with this name in the map.
func (r *run) lidOfName(name string) (lid mad.LID, err error) {
	found := false
	err = r.each(allNodes, "", func(record []byte) error {
		described := string(nodeDescription.text(record)) == name
		if described || !found && r.look.names[mad.GUID(nodeGUID.number(record))] == name {
			lid, found = mad.LID(nodeLID.number(record)), true
		}
		if described {
			return errEnough
		}
		return nil
	})
	if err == nil && !found {
		err = failf(exitNotFound, "no node is named %q", name)
	}
	return lid, err
}

// portNames holds the printable name of each port GUID's node.
type portNames map[mad.GUID][]byte

func (r *run) portNames() (portNames, error) {
	names := portNames{}
	return names, r.each(allNodes, "", func(record []byte) error {
		names[mad.GUID(nodePortGUID.number(record))] = r.look.nodeName(nil, record, nodeDescription)
		return nil
	})
}

// ofGID is the style that names the port in a GID.
func (names portNames) ofGID(dst, record []byte, gid span) []byte {
	if name, ok := names[mad.GUID(span{gid.offset + 64, 64}.number(record))]; ok {
		return append(dst, name...)
	}
	return append(dst, "<unknown>"...)
}

// nodeName is the style of a node record's description.
func (l look) nodeName(dst, record []byte, at span) []byte {
	if name, ok := l.names[mad.GUID(nodeGUID.number(record))]; ok {
		return appendGraphic(dst, []byte(name))
	}
	for _, b := range at.text(record) {
		if b < ' ' || b > '~' {
			b = ' '
		}
		dst = append(dst, b)
	}
	return dst
}

func (l look) nodeLine(view nodeView) dump {
	switch view {
	case viewAdapters:
		return layout{{"", nodeLID, padded(6)}, {`  "`, nodeDescription, l.nodeName}, {text: "\"\n"}}.append
	case viewLIDs, viewFirstLID:
		return layout{{"", nodeLID, decimal}, {text: "\n"}}.append
	case viewGUIDs:
		return layout{{"", nodePortGUID, lowerHex(16)}, {text: "\n"}}.append
	case viewNameOfLID, viewNameOfGUID:
		return layout{{"", nodeDescription, l.nodeName}, {text: "\n"}}.append
	}
	return l.node()
}
