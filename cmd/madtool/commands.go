package main

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/capturecmd"
	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/ctools"
	"github.com/madstack/madstack/cmd/madtool/internal/fabriccmd"
	"github.com/madstack/madstack/cmd/madtool/internal/sacmd"
	"github.com/madstack/madstack/cmd/madtool/internal/servercmd"
	"github.com/madstack/madstack/cmd/madtool/internal/smpcmd"
)

// rootCommand returns madtool. A new command takes a file in its family's package, and a line here.
func rootCommand(a *cli.App) *cobra.Command {
	root := a.Root()
	addVersionFlag(root)
	addManpagesCommand(root)
	root.AddCommand(
		capturecmd.Decode(a),
		fabriccmd.Cables(a),
		fabriccmd.Check(a),
		fabriccmd.Counters(a),
		fabriccmd.Diff(a),
		fabriccmd.Discover(a),
		fabriccmd.Inventory(a),
		fabriccmd.Partitions(a),
		fabriccmd.Reach(a),
		fabriccmd.Routes(a),
		fabriccmd.SMs(a),
		fabriccmd.Snapshot(a),
		fabriccmd.Top(a),
		fabriccmd.Trace(a),
		fabriccmd.Web(a),
		sacmd.Bench(a),
		sacmd.SA(a),
		sacmd.Saquery(a),
		servercmd.Exporter(a),
		servercmd.Sim(a),
		servercmd.SM(a),
		smpcmd.Link(a),
		smpcmd.Ports(a),
		smpcmd.SMP(a),
	)
	root.AddCommand(ctools.Commands()...)
	return root
}
