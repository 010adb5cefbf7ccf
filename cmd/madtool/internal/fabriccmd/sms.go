package fabriccmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// SMs returns the command sms.
func SMs(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "sms",
		Short: "Ask every subnet manager for its state",
		Long: `Find every port that advertises a subnet manager, and ask it by directed route.

This needs no SA, and "sa sms" shows only what the master last heard. FOLLOWERS
counts the ports that take a manager for their master. The exit status is 3
unless all of them answer and exactly one is master.`,
		Example: `  madtool --sim demo sms
  madtool --sim demo sms -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return listManagers(cmd.Context(), a) },
	}
}

func listManagers(ctx context.Context, a *cli.App) error {
	s, err := a.Snapshot(ctx, collect.Config{Parts: snapshot.Managers})
	if err != nil {
		return err
	}
	if !s.Parts.Has(snapshot.Managers) {
		return errors.New(`the snapshot lacks the subnet managers: "madtool snapshot" saves a file that has them`)
	}
	if _, err := cli.PrintRows(a, managerLayout(s), output.Slice(s.Managers)); err != nil {
		return err
	}
	var problems []error
	for _, f := range analysis.Check(s, analysis.Config{}).Findings {
		switch f.Problem {
		case analysis.NoMaster:
			problems = append(problems, fmt.Errorf("%s: %s", f.Detail, f.Advice))
		case analysis.SeveralMasters, analysis.SilentManager:
			problems = append(problems, fmt.Errorf("%v %s: %s", f.Port, f.Detail, f.Advice))
		default:
		}
	}
	if s.Source == snapshot.FromSA {
		problems = append(problems, errors.New("no manager was asked directly: these are the states that the master last heard"))
	} else if unseen := unseenPorts(a, s); unseen != nil {
		problems = append(problems, fmt.Errorf("managers may be missing: %w", unseen))
	}
	if problems != nil {
		return cli.WithStatus(cli.ExitPartial, errors.Join(problems...))
	}
	return nil
}

func managerLayout(s *snapshot.Snapshot) output.Layout[snapshot.Manager] {
	type row = snapshot.Manager
	followers := map[mad.LID]uint32{}
	for p := range s.EndPorts() {
		if p.Info != nil && p.Info.SMLID != 0 {
			followers[p.Info.SMLID]++
		}
	}
	answered := func(name string, value func(*wire.SMInfo) uint32) output.Column[row] {
		return output.Column[row]{Name: name, Kind: output.KindLiteral, Append: func(dst []byte, m row) []byte {
			if m.Info == nil {
				return dst
			}
			return fmt.Append(dst, value(m.Info))
		}}
	}
	return output.Layout[row]{Columns: []output.Column[row]{
		output.Uint("lid", func(m row) mad.LID { return m.Port.LID }),
		output.Text("name", func(m row) string { return m.Port.Node.Name() }),
		output.Uint("port", func(m row) uint8 { return m.Port.Number }),
		output.Text("guid", func(m row) string { return m.Port.GUID.String() }),
		output.Text("state", func(m row) string {
			if m.Info == nil {
				return "Silent"
			}
			return m.Info.State.String()
		}),
		answered("priority", func(info *wire.SMInfo) uint32 { return uint32(info.Priority) }),
		output.Uint("followers", func(m row) uint32 { return followers[m.Port.LID] }),
		answered("activity_count", func(info *wire.SMInfo) uint32 { return info.ActivityCount }),
	}}
}
