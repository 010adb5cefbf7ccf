package fabriccmd

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
)

// checkOptions holds the flags of check.
type checkOptions struct {
	files       cli.CheckFiles
	failOn      analysis.Severity
	choseFailOn bool
	format      checkFormat
	read        collect.Config
	judge       analysis.Config
}

// Check returns the command check.
func Check(a *cli.App) *cobra.Command {
	o := checkOptions{format: checkFormat{Format: &a.Options.Format}}
	cmd := &cobra.Command{
		Use:   "check [NODES...]",
		Short: "Find what is wrong with the fabric",
		Long: `Find what is wrong with the fabric: links that are down, slow or count errors,
silent nodes, missing rails and uplinks, duplicate addresses, and subnet managers
that are absent or at odds. With NODES it reads only those and what joins them.

It changes nothing. The exit status is 3 if there is an error or a warning, and
otherwise 0. On a virtual function it checks what the SA shows, which is partial:
the status is 3, unless --fail-on is given.`,
		Example: `  madtool --sim fattree:4,2 check
  madtool check 'gpu[01-08]'           # only these hosts, as before a job
  madtool check --interval 30s         # only errors that are still growing
  madtool check --cables               # also cables that are dying, with their serials
  madtool check --against saved.topo   # also missing, new and moved cables
  madtool check --policy site.policy   # thresholds, and findings that are known
  madtool check -o html >ticket.html   # the findings and a map, as one file`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if o.read.Interval < 0 {
				return cli.Usagef("--interval is %v, want a positive time", o.read.Interval)
			}
			if err := o.files.Read(cmd, a, &o.judge); err != nil {
				return err
			}
			o.read.Around, o.read.Parts = nodes, o.judge.Policy.Parts()
			if o.judge.Routes {
				o.read.Parts |= snapshot.Forwarding
			}
			if o.judge.Cables {
				o.read.Parts |= snapshot.Registers
			}
			o.choseFailOn = cmd.Flags().Changed("fail-on")
			return o.check(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	o.files.Register(cmd)
	flags.VarP(&o.format, "format", "o", "print in this `FORMAT`: "+strings.Join(checkFormats(), ", "))
	flags.BoolVar(&o.judge.Routes, "routes", false, "also read the forwarding tables, and follow the route of every pair")
	flags.BoolVar(&o.judge.Cables, "cables", false, "also judge the modules, bit error rates, fans and firmware of NVIDIA's devices")
	flags.TextVar(&o.failOn, "fail-on", analysis.Warning, "exit with status 3 from this `SEVERITY` up: error, warning or note")
	flags.DurationVar(&o.read.Interval, "interval", 0, "watch the error counters for this `TIME`, and report only their growth")
	cli.CompleteFlag(cmd, "format", cobra.FixedCompletions(checkFormats(), cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "fail-on", cobra.FixedCompletions([]string{"error", "warning", "note"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *checkOptions) check(ctx context.Context, a *cli.App) error {
	return a.WithTarget(ctx, func(t *cli.Target) error {
		s, readErr := a.SnapshotOf(ctx, t, o.read)
		if s == nil {
			return readErr
		}
		if o.judge.Against != nil {
			o.judge.Against.SetNames(t.Names)
		}
		report := analysis.Check(s, o.judge)
		if err := o.print(a, s, report, readErr); err != nil && !errors.Is(err, cli.ErrClosedPipe) { // the verdict stands, whoever reads the list
			return err
		}
		if readErr != nil {
			return readErr
		}
		return o.summarize(a, s, report)
	})
}

func (o *checkOptions) print(a *cli.App, s *snapshot.Snapshot, report analysis.Report, readErr error) error {
	if o.format.html {
		return o.writePage(a, s, report, readErr)
	}
	_, err := cli.PrintRows(a, findingLayout(), output.SliceThen(report.Findings, readErr))
	return err
}
