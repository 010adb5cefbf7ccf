package smpcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/umad"
)

// Ports returns the command ports.
func Ports(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "ports",
		Short: "List the local ports, and which would be chosen",
		Long: `List the local ports and their firmware, which of them madtool would use, and why
any cannot be used or is passed over.

With --sim or --ibsim, show the simulated port that madtool attaches to. The firmware
comes from the kernel, so such a port shows none.`,
		Example: `  madtool ports
  madtool --sim demo ports -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.RefuseFrom("ports lists this machine's own ports"); err != nil {
				return err
			}
			if !a.Options.Simulated() {
				return listLocalPorts(a)
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error {
				port, err := describeSimulatedPort(cmd.Context(), t.Service)
				if err != nil {
					return err
				}
				return printPorts(a, []umad.LocalPort{port}, &port)
			})
		},
	}
}

func listLocalPorts(a *cli.App) error {
	chosen, unusable := umad.Choose(a.Options.Local)
	ports, err := umad.Ports()
	switch {
	case unusable != nil && len(ports) == 0:
		return fmt.Errorf("%w\n%s", unusable, cli.SimulatorHint)
	case err != nil:
		return err
	case unusable == nil:
		return printPorts(a, ports, &chosen)
	}
	if err := printPorts(a, ports, nil); err != nil {
		return err
	}
	return fmt.Errorf("%w\n%s", unusable, cli.SimulatorHint)
}

// describeSimulatedPort asks the port itself for what sysfs would tell of a real one.
func describeSimulatedPort(ctx context.Context, service *mad.Service) (umad.LocalPort, error) {
	port, err := service.Port(ctx)
	if err != nil {
		return umad.LocalPort{}, err
	}
	var info wire.PortInfo
	if err := qp0.NewClient(service, qp0.Config{}).Get(ctx, qp0.Target{}, &info, uint32(port.Number)); err != nil {
		return umad.LocalPort{}, err
	}
	local := umad.LocalPort{
		Device: port.Device, Number: port.Number, State: port.State, PhysicalState: info.PhysState.String(),
		LinkLayer: umad.InfiniBand, LID: port.LID, SMLID: port.SMLID, GUID: port.GID.GUID(),
	}
	if port.State != mad.PortDown {
		local.Rate = info.LinkRate(&info).String()
	}
	return local, nil
}

// printPorts marks chosen, which may be nil.
func printPorts(a *cli.App, ports []umad.LocalPort, chosen *umad.LocalPort) error {
	type port = umad.LocalPort
	layout := output.Layout[port]{Columns: []output.Column[port]{
		output.Text("device", func(p port) string { return p.Device }),
		output.Uint("port", func(p port) uint8 { return p.Number }),
		output.Bool("chosen", func(p port) bool { return chosen != nil && p.Device == chosen.Device && p.Number == chosen.Number }),
		output.Text("link_layer", func(p port) string { return string(p.LinkLayer) }),
		output.Text("state", func(p port) string { return p.State.String() }),
		output.Text("phys_state", func(p port) string { return p.PhysicalState }),
		output.Text("rate", func(p port) string { return p.Rate }),
		output.Uint("lid", func(p port) mad.LID { return p.LID }),
		output.Uint("sm_lid", func(p port) mad.LID { return p.SMLID }),
		output.Text("port_guid", func(p port) string { return p.GUID.String() }),
		output.Text("firmware", func(p port) string { return p.Firmware }),
		output.Text("problem", func(p port) string {
			if p.Problem == nil {
				return ""
			}
			return p.Problem.Error()
		}),
		output.Text("limitation", func(p port) string { return p.Limitation }),
	}}
	_, err := cli.PrintRows(a, layout, output.Slice(ports))
	return err
}
