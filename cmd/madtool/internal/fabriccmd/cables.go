package fabriccmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
)

// Cables returns the command cables.
func Cables(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "cables [NODES...]",
		Short: "Show each cable's part, serial, temperature, light and bit error rates",
		Long: `Show both ends of each cable: the module's vendor, part, serial, length,
temperature and light, the link's bit error rates, and why it last went down.
The table is brief, and the other formats have everything.

It sends only Gets of NVIDIA's registers. What a device lacks is "not supported".
The exit status is 3 if anything could not be read. "madtool check --cables" judges
these values. See docs/cables.md.`,
		Example: `  madtool --sim demo cables gpu07
  madtool cables leaf04/7 -o json
  madtool --from monday.snap cables -o csv > cables.csv`,
		RunE: func(cmd *cobra.Command, names []string) error {
			s, matches, err := readRegisters(cmd.Context(), a, names, collect.Config{})
			if err != nil {
				return err
			}
			return printReadings(a, s, cableLayout(), cableEnds(matches), "ports")
		},
	}
}

// A cableEnd is a port and what its registers say.
type cableEnd struct {
	port                       *snapshot.Port
	module                     registers.Module
	ber                        registers.BER
	down                       registers.LinkDown
	moduleErr, berErr, downErr error
}

// cableEnds returns the matches' ports that were named or have a link or a module, each with its far end next.
func cableEnds(matches []hosts.Match) (ends []*cableEnd) {
	listed := map[*snapshot.Port]bool{}
	for _, near := range portsOfMatches(matches, func(p *snapshot.Port, named bool) bool { return named || registers.MayHaveModule(p) }) {
		for _, p := range [...]*snapshot.Port{near, near.Peer} {
			if p == nil || listed[p] {
				continue
			}
			e := &cableEnd{port: p}
			e.module, e.moduleErr = registers.ModuleOf(p)
			e.ber, e.berErr = registers.BEROf(p)
			e.down, e.downErr = registers.LinkDownOf(p)
			listed[p], ends = true, append(ends, e)
		}
	}
	return ends
}

func (e *cableEnd) status() string {
	if e.module.Kind == registers.Unplugged {
		return "unplugged"
	}
	return readingStatus(e.moduleErr, e.berErr, e.downErr)
}

func cableLayout() output.Layout[*cableEnd] {
	type end = *cableEnd
	ofModule := func(name string, value func(registers.Module) string) output.Column[end] {
		return output.Text(name, func(e end) string {
			if e.moduleErr != nil || e.module.Kind == registers.Unplugged {
				return ""
			}
			return value(e.module)
		})
	}
	rate := func(name string, value func(registers.BER) float64) output.Column[end] {
		return measured(name, 'g', 2, func(e end) (float64, bool) { return value(e.ber), e.ber.Bits > 0 || value(e.ber) > 0 })
	}
	reason := func(name string, value func(registers.LinkDown) registers.Reason) output.Column[end] {
		return output.Text(name, func(e end) string {
			if e.downErr != nil {
				return ""
			}
			return value(e.down).String()
		})
	}
	l := output.Layout[end]{Columns: slices.Concat(
		portColumns("", func(e end) *snapshot.Port { return e.port }),
		portColumns("peer_", func(e end) *snapshot.Port { return e.port.Peer }),
		[]output.Column[end]{
			output.Text("status", end.status),
			ofModule("kind", func(m registers.Module) string { return m.Kind.String() }),
			ofModule("form", func(m registers.Module) string { return m.Form.String() }),
			ofModule("vendor", func(m registers.Module) string { return m.Vendor }),
			ofModule("part", func(m registers.Module) string { return m.Part }),
			ofModule("serial", func(m registers.Module) string { return m.Serial }),
			ofModule("revision", func(m registers.Module) string { return m.Revision }),
			measured("length_m", 'f', -1, func(e end) (float64, bool) { return e.module.Meters, e.module.Meters > 0 }),
			measured("wavelength_nm", 'f', 0, func(e end) (int, bool) { return e.module.Wavelength, e.module.Wavelength > 0 }),
			measured("temperature_c", 'f', 1, func(e end) (registers.Celsius, bool) { return e.module.Temperature, e.module.HasTemperature }),
			measuredList("rx_power_dbm", func(e end) []registers.DBm { return e.module.RxPower }),
			measuredList("tx_power_dbm", func(e end) []registers.DBm { return e.module.TxPower }),
			rate("raw_ber", func(b registers.BER) float64 { return b.Raw }),
			rate("effective_ber", func(b registers.BER) float64 { return b.Effective }),
			rate("symbol_ber", func(b registers.BER) float64 { return b.Symbol }),
			reason("last_down_reason", func(d registers.LinkDown) registers.Reason { return d.Local }),
			reason("remote_down_reason", func(d registers.LinkDown) registers.Reason { return d.Remote }),
		},
	)}
	l.Brief = l.Pick("name", "port", "status", "vendor", "part", "serial", "length_m", "temperature_c", "rx_power_dbm", "effective_ber", "last_down_reason")
	return l
}
