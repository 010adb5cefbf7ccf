package servercmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// Sim returns the command sim.
func Sim(a *cli.App) *cobra.Command {
	var name string
	var noSM bool
	cmd := &cobra.Command{
		Use:   "sim --listen NAME",
		Short: "Serve a simulated subnet to other programs, in place of ibsim",
		Long: `Serve the subnet of --sim over ibsim's socket protocol, until Ctrl-C or SIGTERM.

C tools attach with IBSIM_SOCKNAME=NAME, and madtool with --ibsim NAME.
It needs Linux. See docs/simulator.md.`,
		Example: `  madtool --sim demo sim --listen lab &
  madtool --ibsim lab sa nodes
  IBSIM_SOCKNAME=lab ibsim-run ibnetdiscover`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case a.Options.Sim == "":
				return cli.Usagef("sim needs a subnet to serve: add --sim demo, --sim fattree:RADIX,PODS or --sim FILE")
			case name == "":
				return cli.Usagef("--listen is empty")
			case a.Options.Faults != nil || cmd.Flags().Changed("host"):
				return cli.Usagef("--faults and --host describe one client's link; give them to that client")
			case a.Options.Pcap != "":
				return cli.Usagef("--pcap records one client's MADs; give it to that client")
			}
			return serveSim(cmd.Context(), a, name, !noSM)
		},
	}
	cmd.Flags().StringVar(&name, "listen", "", "serve under the socket prefix `NAME`, the clients' IBSIM_SOCKNAME")
	cmd.Flags().BoolVar(&noSM, "no-sm", false, "run no subnet manager, so that a client can be one")
	_ = cmd.MarkFlagRequired("listen") // fails only for a flag that does not exist
	cli.CompleteFlag(cmd, "listen", cobra.NoFileCompletions)
	cli.MarkServer(cmd)
	return cmd
}

// serveSim serves until it is interrupted, which is no failure.
func serveSim(ctx context.Context, a *cli.App, name string, withSM bool) error {
	names, err := a.ReadNameMap()
	if err != nil {
		return err
	}
	subnet, err := a.StartSim(ctx, names, withSM)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	server, err := subnet.Serve(name)
	if err != nil {
		return errors.Join(err, subnet.Close())
	}
	a.Notef("ready: attach with --ibsim %[1]s or IBSIM_SOCKNAME=%[1]s", name)
	<-ctx.Done()
	return errors.Join(server.Close(), a.Closer(subnet).Close())
}
