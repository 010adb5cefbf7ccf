package fabriccmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
)

// Inventory returns the command inventory.
func Inventory(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "inventory [NODES...]",
		Short: "Show each device's firmware, PSID, temperature and fans",
		Long: `Show the firmware, PSID, temperature and fans of each switch and adapter.

It sends only Gets of NVIDIA's registers. What a device lacks is "not supported".
The exit status is 3 if anything could not be read. "madtool check --cables" judges
the fans and firmware. See docs/cables.md.`,
		Example: `  madtool --sim demo inventory
  madtool inventory 'gpu[01-08]' -o csv`,
		RunE: func(cmd *cobra.Command, names []string) error {
			s, matches, err := readRegisters(cmd.Context(), a, names, collect.Config{SkipModules: true})
			if err != nil {
				return err
			}
			return printReadings(a, s, inventoryLayout(), inventoryRows(matches, len(names) > 0), "devices")
		},
	}
}

// An inventoryRow is a device and what its registers say.
type inventoryRow struct {
	node                                 *snapshot.Node
	firmware                             registers.Firmware
	temperature                          registers.Temperature
	fans                                 []registers.Fan
	firmwareErr, temperatureErr, fansErr error
}

// inventoryRows leaves out aggregation nodes, which are parts of their switches, unless they were named.
func inventoryRows(matches []hosts.Match, named bool) (rows []*inventoryRow) {
	listed := map[*snapshot.Node]bool{}
	for _, m := range matches {
		if listed[m.Node] || !named && hosts.IsAggregationNode(m.Node) {
			continue
		}
		r := &inventoryRow{node: m.Node}
		r.firmware, r.firmwareErr = registers.FirmwareOf(m.Node)
		r.temperature, r.temperatureErr = registers.TemperatureOf(m.Node)
		r.fans, r.fansErr = registers.FansOf(m.Node)
		listed[m.Node], rows = true, append(rows, r)
	}
	return rows
}

func (r *inventoryRow) status() string {
	return readingStatus(r.firmwareErr, r.temperatureErr, r.fansErr)
}

func (r *inventoryRow) fanSpeeds() (rpm []int) {
	for _, fan := range r.fans {
		rpm = append(rpm, fan.RPM)
	}
	return rpm
}

func (r *inventoryRow) failedFans() (failed int, known bool) {
	for _, fan := range r.fans {
		if fan.Failed() {
			failed++
		}
	}
	return failed, r.fansErr == nil
}

func inventoryLayout() output.Layout[*inventoryRow] {
	type row = *inventoryRow
	l := output.Layout[row]{Columns: []output.Column[row]{
		output.Text("name", func(r row) string { return r.node.Name() }),
		output.Text("node_guid", func(r row) string { return r.node.Info.NodeGUID.String() }),
		output.Text("node_type", func(r row) string { return fmt.Sprint(r.node.Info.NodeType) }),
		measured("device_id", 'f', 0, func(r row) (int, bool) { return int(r.node.Info.DeviceID), r.node.Info.DeviceID != 0 }),
		output.Text("status", row.status),
		output.Text("firmware", func(r row) string {
			if r.firmwareErr != nil {
				return ""
			}
			return r.firmware.Version.String()
		}),
		output.Text("psid", func(r row) string { return r.firmware.PSID }),
		measured("temperature_c", 'f', 1, func(r row) (registers.Celsius, bool) { return r.temperature.Now, r.temperatureErr == nil }),
		measured("fans", 'f', 0, func(r row) (int, bool) { return len(r.fans), r.fansErr == nil }),
		measured("failed_fans", 'f', 0, row.failedFans),
		measuredList("fan_rpm", row.fanSpeeds),
	}}
	l.Brief = l.Pick("name", "node_type", "status", "firmware", "psid", "temperature_c", "fans", "failed_fans")
	return l
}
