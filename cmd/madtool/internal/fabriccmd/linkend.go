package fabriccmd

import (
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// linkEndColumns describes the end of a row's cable that end picks.
func linkEndColumns(prefix string, names fabric.NameMap, end func(*fabric.Port) *fabric.Port) []output.Column[*fabric.Port] {
	type port = *fabric.Port
	rate := func(r wire.LinkRate) string {
		if r == (wire.LinkRate{}) {
			return ""
		}
		return r.String()
	}
	return []output.Column[port]{
		output.Uint(prefix+"lid", func(p port) mad.LID { return end(p).EndPort().LID }),
		output.Text(prefix+"name", func(p port) string { return names.Name(end(p).Node.GUID, end(p).Node.Description) }),
		output.Uint(prefix+"port", func(p port) uint8 { return end(p).Number }),
		output.Text(prefix+"rate", func(p port) string { return rate(end(p).Rate) }),
		output.Text(prefix+"supported", func(p port) string { return rate(end(p).Supported) }),
		output.Text(prefix+"state", func(p port) string {
			if end(p).State < mad.PortDown {
				return "" // it could not be read
			}
			return end(p).State.String()
		}),
		output.Uint(prefix+"lmc", func(p port) uint8 { return end(p).EndPort().LMC }),
		output.Text(prefix+"node_type", func(p port) string { return end(p).Node.Type.String() }),
		output.Text(prefix+"node_guid", func(p port) string { return end(p).Node.GUID.String() }),
		output.Text(prefix+"port_guid", func(p port) string { return end(p).GUID.String() }),
		output.Text(prefix+"description", func(p port) string { return end(p).Node.Description }),
	}
}
