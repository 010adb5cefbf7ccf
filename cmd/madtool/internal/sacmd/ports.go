package sacmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

func portsCommand(a *cli.App) *cobra.Command {
	return tableCommand(a, &cobra.Command{
		Use:   "ports",
		Short: "List the ports, with their states and rates (PortInfoRecord)",
		Example: `  madtool --sim demo sa ports --where lid=2
  madtool --sim demo sa ports --where state=Active -o csv`,
	}, saTable{
		record:  new(wire.PortInfoRecord),
		names:   lidName,
		added:   []string{"rate"},
		brief:   []string{"lid", "name", "port", "state", "phys_state", "rate", "neighbor_mtu"},
		prepare: preparePorts,
	})
}

func preparePorts(ctx context.Context, l *listing) error {
	l.filter.leaveToSA("options")
	if text := l.filter.columns["rate"]; text != "" {
		rate, err := wire.ParseLinkRate(text)
		if err != nil {
			return cli.Usagef("--where rate: %w", err)
		}
		l.filter.columns["rate"] = rate.String()
	}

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
	refine := qdrOrFDR10(ctx, l)
	var r wire.PortInfoRecord
	l.addColumn(output.Text("rate", func(record []byte) string {
		_ = r.Decode(record) // the client has checked its length
		endPort, onSwitch := portZero[r.LID]
		if !onSwitch {
			endPort = &r.PortInfo
		}
		rate := r.LinkRate(endPort)
		if rate.Speed == wire.QDR && r.Port != 0 {
			rate.Speed = refine(&r)
		}
		if _, seen := texts[rate]; !seen {
			texts[rate] = rate.String()
		}
		return texts[rate]
	}))
	return nil
}

// qdrOrFDR10 returns a function that asks a port which of the two it runs at,
// since its record reads QDR for both. It stops asking once an SMP goes
// unanswered, as it does without QP0 or behind an M_Key.
func qdrOrFDR10(ctx context.Context, l *listing) func(*wire.PortInfoRecord) wire.Speed {
	client, reachable := qp0.NewClient(l.Service, qp0.Config{Policy: mad.Policy{Tries: 1}}), true
	return func(r *wire.PortInfoRecord) wire.Speed {
		var extended wire.MellanoxPortInfo
		if port := l.nodes.byLID[r.LID]; reachable && port != nil && port.Node.Info.VendorID == wellknown.MellanoxOUI {
			err := client.Get(ctx, qp0.Target{LID: r.LID}, &extended, uint32(r.Port))
			_, refused := errors.AsType[*mad.StatusError](err)
			reachable = err == nil || refused
		}
		return extended.Refine(wire.Speeds{Active: wire.QDR}).Active
	}
}
