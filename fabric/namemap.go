package fabric

import "github.com/madstack/madstack/mad"

// A NameMap gives nodes, by node GUID, names to show in place of their
// descriptions. A nil map is empty.
type NameMap map[mad.GUID]string

// Name returns the name that m gives the node, or else its description.
func (m NameMap) Name(node mad.GUID, description string) string {
	if name, ok := m[node]; ok {
		return name
	}
	return description
}
