package smpcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/linkctl"
	"github.com/madstack/madstack/mad/wire"
)

// Link returns the command link.
func Link(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link",
		Short: "Take a link out, put it back, or train it again",
		Long: `Take a link out, put it back, or train it again.

PORTS are names such as leaf04/7, leaf04/1-8 or gpu07:mlx5_3. A host's name means
all of its links. Each port is read back, and shown in its new state.

Without --force, nothing is changed if the PORTS together would cut a host's only
link, a leaf's last uplink, or the path to the local port, a subnet manager or a
switch. Nor is anything changed if madtool cannot tell what they carry. That holds
for reset and set too, since a link that trains again may not come back.`,
		Example: `  madtool --sim demo link disable leaf04/7 --dry-run
  madtool --sim demo link disable leaf04/7`,
		RunE: cli.NeedSubcommand,
	}
	cmd.AddCommand(
		linkCommand(a, linkctl.Disable, "Take links out of use", `Take links out of use, until "link enable" or a restart of the switch.

If the named port would then be out of reach, as an adapter's is, the other end of
its cable is disabled instead, and the command that undoes it is shown.`, "leaf04/7 --dry-run", "leaf04/7"),
		linkCommand(a, linkctl.Enable, "Put disabled links back", `Put disabled links back, and wait until they are active.

Name the end that was disabled: what lies behind it may be out of reach. A port
that is not disabled is left as it is.`, "leaf04/7"),
		linkCommand(a, linkctl.Reset, "Train links again", `Take links down and train them again, one at a time.

Each must be active again before the next is touched.`, "leaf02/35"),
		linkCommand(a, linkctl.Set, "Limit the speed or width of links", `Limit the speed or width of links, and train them again, one at a time.

The lower speeds and widths stay enabled. A limit is put on one end of the cable,
and "all" lifts it from both. A subnet manager may force its own values.`, "leaf04/7 --speed HDR", "leaf04/7 --speed all --width all"),
	)
	return cmd
}

// A linkChange is one command line of link.
type linkChange struct {
	action        linkctl.Action
	limit         linkctl.Limit
	dryRun, force bool
	wait          time.Duration
}

func linkCommand(a *cli.App, action linkctl.Action, short, long string, examples ...string) *cobra.Command {
	c := linkChange{action: action}
	prefix := "  madtool --sim demo link " + string(action) + " "
	cmd := &cobra.Command{
		Use: string(action) + " PORTS...", Short: short, Long: long,
		Example:           prefix + strings.Join(examples, "\n"+prefix),
		Args:              func(_ *cobra.Command, args []string) error { return checkPortNames(args) },
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.wait <= 0 {
				return cli.Usagef("--wait is %v, want a positive time such as 30s", c.wait)
			}
			if err := a.RefuseFrom("without --dry-run link changes a fabric"); err != nil && !c.dryRun {
				return err
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return c.run(cmd.Context(), a, t, args) })
		},
	}
	f := cmd.Flags()
	f.BoolVar(&c.dryRun, "dry-run", false, "change nothing, and show which hosts would lose what")
	f.BoolVar(&c.force, "force", false, "go ahead even if it cuts something off")
	f.DurationVar(&c.wait, "wait", time.Minute, "the `TIME` that a link may take to reach its new state")
	cli.CompleteFlag(cmd, "wait", cobra.NoFileCompletions)
	if action == linkctl.Set {
		f.Func("speed", "the highest `SPEED`, such as HDR, or all", c.parseSpeed)
		f.Func("width", "the largest `WIDTH`, such as 2x, or all", c.parseWidth)
		cli.CompleteFlag(cmd, "speed", cobra.FixedCompletions(linkSpeeds, cobra.ShellCompDirectiveNoFileComp))
		cli.CompleteFlag(cmd, "width", cobra.FixedCompletions(linkWidths, cobra.ShellCompDirectiveNoFileComp))
		cmd.MarkFlagsOneRequired("speed", "width")
	}
	return cmd
}

var (
	linkSpeeds = []string{"SDR", "DDR", "QDR", "FDR", "EDR", "HDR", "NDR", "XDR", "all"}
	linkWidths = []string{"1x", "2x", "4x", "8x", "12x", "all"}
)

func (c *linkChange) parseSpeed(text string) error {
	rate, err := wire.ParseLinkRate("4x" + text)
	switch c.limit.Speed = rate.Speed; {
	case strings.EqualFold(text, "all"):
		c.limit.Speed = linkctl.AllSpeeds
	case err != nil || rate.Speed == wire.FDR10: // which is not among PortInfo's
		return fmt.Errorf("want one of %s", strings.Join(linkSpeeds, ", "))
	}
	return nil
}

func (c *linkChange) parseWidth(text string) error {
	rate, err := wire.ParseLinkRate(text + "SDR")
	switch c.limit.Width = rate.Width; {
	case strings.EqualFold(text, "all"):
		c.limit.Width = linkctl.AllWidths
	case err != nil:
		return fmt.Errorf("want one of %s", strings.Join(linkWidths, ", "))
	}
	return nil
}

func checkPortNames(names []string) error {
	switch {
	case len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }):
		return errors.New("want PORTS, such as leaf04/7")
	case slices.ContainsFunc(names[1:], func(name string) bool { return fabric.ParseName(name).LID != 0 }):
		// In ibportstate's "13 7" the 7 is a port, and here it would be another node's LID.
		return errors.New("a number on its own could be a port or a LID: write a port as leaf04/7 or 13/7")
	}
	return nil
}

func (c *linkChange) run(ctx context.Context, a *cli.App, t *cli.Target, names []string) error {
	s, err := a.SnapshotOf(ctx, t, collect.Config{Parts: snapshot.Managers})
	if err != nil {
		return err
	}
	if s.Source == snapshot.FromSA && !c.dryRun {
		return errors.New("only a port that sends SMPs can change a link")
	}
	for _, gap := range s.Gaps {
		a.Notef("not examined: %v", gap)
	}
	resolver := hosts.NewResolver(s)
	ports, err := c.resolve(s, resolver, names)
	if err != nil {
		return err
	}
	plan, err := linkctl.NewPlan(s, c.action, c.limit, ports)
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	objections := "\n  " + strings.Join(plan.Objections, "\n  ")
	refused := len(plan.Objections) > 0 && !c.force
	if refused && !c.dryRun {
		return fmt.Errorf("nothing was changed, because:%s\n--dry-run shows who would lose what, and --force goes ahead", objections)
	}
	c.noteSteps(a, plan)
	if len(plan.Objections) > 0 && c.force {
		a.Notef("--force overrides these objections:%s", objections)
	}
	if !c.dryRun {
		return c.printResults(a, resolver, plan.Apply(ctx, a.SMPClient(t), c.wait))
	}
	if s.Origin == nil {
		a.Notef("the file does not say which port is the local one, so the path to that was not examined")
	}
	if err := printLosses(a, plan.Losses); err != nil || !refused {
		return err
	}
	return cli.WithStatus(cli.ExitPartial, fmt.Errorf("this would need --force, because:%s", objections))
}

// resolve takes no whole switch, which is more often a slip than meant.
func (c *linkChange) resolve(s *snapshot.Snapshot, resolver *hosts.Resolver, names []string) (ports []*snapshot.Port, err error) {
	matches, err := resolver.Resolve(names...)
	switch {
	case cli.IsBadHostlist(err):
		return nil, cli.WithStatus(cli.ExitUsage, err)
	case errors.Is(err, hosts.ErrNotFound) && c.action == linkctl.Enable:
		return nil, fmt.Errorf("%w\n%s", err, disabledPortsHint(s))
	case err != nil:
		return nil, err
	}
	for _, m := range matches {
		switch {
		case m.Port != nil:
			ports = append(ports, m.Port)
		case m.Node.IsSwitch():
			return nil, cli.Usagef("%v is a whole switch: name its ports, as in %s", m.Node, linkctl.Name(&m.Node.Ports[len(m.Node.Ports)-1]))
		default:
			ports = append(ports, m.EndPorts()...)
		}
	}
	return ports, nil
}
