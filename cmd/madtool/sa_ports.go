package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func (a *app) saPortsCommand() *cobra.Command {
	return a.saTableCommand(&cobra.Command{
		Use:   "ports",
		Short: "List the ports, with their states and rates (PortInfoRecord)",
		Example: `  madtool --sim demo sa ports --where lid=2
  madtool --sim demo sa ports --where state=Active -o csv`,
	}, saTable{
		record:  new(wire.PortInfoRecord),
		names:   lidName,
		brief:   []string{"lid", "name", "port", "state", "phys_state", "rate", "neighbor_mtu"},
		prepare: preparePorts,
	})
}

func preparePorts(ctx context.Context, l *listing) error {
	l.filter.leaveToSA("options")

	// Only port 0 of a switch says which speed fields count, and a filter may leave it out.
	portZero := make(map[mad.LID]*wire.PortInfo)
	for r, err := range sa.Table(ctx, l.client, wire.Port.Port.Is(0)) {
		if err != nil {
			return fmt.Errorf("read the switches' capabilities: %w", err)
		}
		if r.Port == 0 {
			portZero[r.LID] = &r.PortInfo
		}
	}
	texts := map[wire.LinkRate]string{{}: ""}
	var r wire.PortInfoRecord
	l.addColumn(output.Text("rate", func(record []byte) string {
		_ = r.Decode(record) // the client has checked its length
		endPort, onSwitch := portZero[r.LID]
		if !onSwitch {
			endPort = &r.PortInfo
		}
		rate := r.LinkRate(endPort)
		if _, seen := texts[rate]; !seen {
			texts[rate] = rate.String()
		}
		return texts[rate]
	}))
	return nil
}
