package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

// Check returns the command check.
func Check(a *cli.App) *cobra.Command {
	var config fabric.CheckConfig
	var against string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find what is wrong with the fabric",
		Long: `Find what is wrong with the fabric: slow and inactive links, error counters,
silent nodes, duplicate GUIDs or LIDs, and no master subnet manager or several.

It changes nothing. The exit status is 0 for a healthy fabric, and 3 with findings.
On a virtual function it checks what the SA shows, which is partial: the status is 3.`,
		Example: `  madtool --sim fattree:4,2 check
  madtool check --interval 30s         # only errors that are still growing
  madtool check --against saved.topo   # also missing, new and moved cables`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Interval < 0 {
				return cli.Usagef("--interval is %v, want a positive time", config.Interval)
			}
			if cmd.Flags().Changed("against") {
				if config.Against, err = fabric.ReadFile(against, a.FileWarnings()); err != nil {
					return fmt.Errorf("--against: %w", err)
				}
			}
			config.Window = a.Options.Window
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return check(cmd.Context(), a, t, config) })
		},
	}
	cmd.Flags().StringVar(&against, "against", "", "expect the cabling in this topology `FILE`")
	cmd.Flags().DurationVar(&config.Interval, "interval", 0, "watch the error counters for this `TIME`, and report only their growth")
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	return cmd
}

func check(ctx context.Context, a *cli.App, t *cli.Target, config fabric.CheckConfig) error {
	survey, err := a.Survey(ctx, t)
	fromSA := errors.Is(err, errors.ErrUnsupported)
	var client *sa.Client
	if fromSA {
		client, err = a.SAInPlaceOfSMPs(ctx, t, err)
	}
	if err != nil {
		return err
	}
	counters, err := pm.NewClient(ctx, t.Service)
	if err != nil {
		return err
	}
	var topology *fabric.Topology
	var findings []fabric.Finding
	var checkErr error
	if fromSA {
		topology, findings, checkErr = fabric.CheckFromSA(ctx, client, counters, t.Names, config)
	} else {
		topology = survey.Topology
		findings, checkErr = survey.Check(ctx, a.SMPClient(t), counters, config)
	}
	if topology == nil {
		return checkErr
	}
	if _, err := cli.PrintRows(a, findingLayout(t.Names), func(yield func(fabric.Finding, error) bool) {
		for _, f := range findings {
			if !yield(f, nil) {
				return
			}
		}
		if checkErr != nil {
			yield(fabric.Finding{}, checkErr)
		}
	}); err != nil && !errors.Is(err, cli.ErrClosedPipe) { // the verdict stands, whoever reads the list
		return err
	}
	cables := 0
	for range topology.Links() {
		cables++
	}
	size := fmt.Sprintf("%d nodes and %d cables", len(topology.Nodes), cables)
	switch len(findings) {
	case 0:
		if fromSA {
			return cli.WithStatus(cli.ExitPartial, fmt.Errorf("no findings in %s, but the check is partial: the SA does not show duplicate GUIDs, "+
				"changes that the subnet manager has missed, or other partitions; run it on a physical port", size))
		}
		if a.Options.Format == output.Table {
			_, err = fmt.Fprintln(a.Stdout, "healthy: no findings in", size)
			return err
		}
		a.Notef("healthy: no findings in %s", size)
		return nil
	case 1:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("1 finding in %s", size))
	}
	return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%d findings in %s", len(findings), size))
}

func findingLayout(names fabric.NameMap) output.Layout[fabric.Finding] {
	layout := output.Layout[fabric.Finding]{Columns: slices.Concat(
		[]output.Column[fabric.Finding]{output.Text("problem", func(f fabric.Finding) string { return string(f.Problem) })},
		findingEnd("", names, func(f fabric.Finding) *fabric.Port { return f.Port }),
		findingEnd("peer_", names, func(f fabric.Finding) *fabric.Port { return f.Port.Peer }),
		[]output.Column[fabric.Finding]{output.Text("detail", func(f fabric.Finding) string { return f.Detail })},
	)}
	layout.Brief = layout.Pick("problem", "name", "port", "peer_name", "peer_port", "detail")
	return layout
}

// findingEnd returns the columns for one end of a cable, which are empty where it is unknown.
func findingEnd(prefix string, names fabric.NameMap, end func(fabric.Finding) *fabric.Port) []output.Column[fabric.Finding] {
	all := output.Layout[*fabric.Port]{Columns: linkEndColumns("", names, func(p *fabric.Port) *fabric.Port { return p })}
	var columns []output.Column[fabric.Finding]
	for _, c := range all.Pick("name", "port", "node_guid", "lid") {
		columns = append(columns, output.Column[fabric.Finding]{Name: prefix + c.Name, Kind: c.Kind, Append: func(dst []byte, f fabric.Finding) []byte {
			if port := end(f); port != nil {
				return c.Append(dst, port)
			}
			return dst
		}})
	}
	return columns
}
