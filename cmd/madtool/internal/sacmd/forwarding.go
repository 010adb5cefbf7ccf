package sacmd

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func lftCommand(a *cli.App) *cobra.Command {
	const noRoute = 255
	return tableCommand(a, &cobra.Command{
		Use:   "lft",
		Short: "List the switches' unicast routes (LinearFTRecord)",
		Example: `  madtool --sim demo sa lft --where lid=2
  madtool --sim demo sa lft --where dlid=7      # each switch's way to LID 7`,
	}, saTable{
		record:  new(wire.LinearFTRecord),
		names:   lidName,
		entries: &entryList{field: "ports", unused: noRoute, added: []string{"dlid", "dst_name", "port"}, columns: routeColumns},
		brief:   []string{"lid", "name", "dlid", "dst_name", "port"},
	})
}

func routeColumns(l *listing, e entryReader) []output.Column[[]byte] {
	lmc := l.client.Port().LMC // subnet managers give every host the same
	return []output.Column[[]byte]{
		output.Uint("dlid", e.index),
		l.nameColumn("dst_name", func(row []byte) *snapshot.Port {
			lid := mad.LID(e.index(row))
			return cmp.Or(l.nodes.byLID[lid], l.nodes.byLID[lid>>lmc<<lmc])
		}),
		output.Uint("port", e.value),
	}
}

func mftCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "mft",
		Short: "List the switches' multicast routes (MulticastFTRecord)",
		Long:  "List the switches' multicast routes. A record covers 16 ports, so a route may take several rows.",
		Example: `  madtool sa mft
  madtool sa mft --where mlid=0xc000`,
	}, saTable{
		record:  new(wire.MulticastFTRecord),
		names:   lidName,
		entries: &entryList{field: "port_masks", added: []string{"mlid", "ports"}, columns: multicastRouteColumns},
		brief:   []string{"lid", "name", "mlid", "ports"},
	})
}

func multicastRouteColumns(l *listing, e entryReader) []output.Column[[]byte] {
	const portsPerMask = 16
	position := l.field("position")
	return []output.Column[[]byte]{
		{Name: "mlid", Append: func(dst, row []byte) []byte {
			return fmt.Appendf(dst, "%#04x", uint64(mad.MinMulticastLID)+e.index(row))
		}},
		{Name: "ports", Kind: output.KindLiteralList, Append: func(dst, row []byte) []byte {
			mask, first := e.value(row), position.Uint(row)*portsPerMask
			for bit := range uint64(portsPerMask) {
				if mask>>bit&1 != 0 {
					dst = append(strconv.AppendUint(dst, first+bit, 10), ',')
				}
			}
			return dst[:len(dst)-1] // an entry in use has a port
		}},
	}
}
