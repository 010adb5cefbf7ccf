package sacmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const joinStateUsage = "the join `STATE`: Full (the default), NonMember, SendOnlyNonMember or SendOnlyFull"

func joinCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join MGID",
		Short: "Join a multicast group until Ctrl-C",
		Long: `Join a multicast group, print the SA's record, and leave again at Ctrl-C.

The SA does not count joins, so one leave ends them all. The port therefore stays
in an IPoIB group, and in any that it may have been in before. Without --sm-key
the SA does not tell, so that can be any group that already exists.`,
		Example: `  madtool sa join --create ff15::1234
  madtool sa join --create ::                   # the SA picks the MGID
  madtool --sim demo sa join --create --keep --mtu 2048 ff15::1234`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	create := cmd.Flags().Bool("create", false, "create the group if it does not exist")
	keep := cmd.Flags().Bool("keep", false, "exit at once, and stay in the group")
	draft := newFilter(new(wire.MCMemberRecord))
	fieldFlag(cmd, draft, "state", "join_state", joinStateUsage)
	fieldFlag(cmd, draft, "pkey", "pkey", "the group's `P_KEY`")
	fieldFlag(cmd, draft, "qkey", "qkey", "the group's `Q_KEY`")
	fieldFlag(cmd, draft, "sl", "sl", "the group's service `LEVEL`")
	fieldFlag(cmd, draft, "mtu", "mtu", "the group's MTU, in `BYTES`")
	fieldFlag(cmd, draft, "rate", "rate", "the group's `RATE`, such as 100G or 4xEDR")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		want, err := readMembership(draft, args, *create)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		return withSAUndone(ctx, a, *keep, func(t *cli.Target, client *sa.Client) error {
			join := client.Join
			if *create {
				join = client.CreateGroup
			}
			membership, err := join(ctx, want.MGID, want.JoinState, groupConditions(draft, want)...)
			if !*create && errors.Is(err, sa.StatusInsufficientComponents) {
				return fmt.Errorf("%w; add --create", err)
			} else if err != nil {
				return err
			}
			record := membership.Record()
			if err := printRecord(a, &record, []string{"mgid", "mlid", "pkey", "qkey", "mtu", "rate", "sl", "join_state"}); err != nil || *keep {
				return err
			}
			if kept := membership.Kept(); kept != 0 {
				a.Notef("joined until Ctrl-C, but the port then stays a %v member, as another program may rely on that; 'madtool sa leave' ends it", kept)
			} else {
				a.Notef("joined; Ctrl-C leaves the group")
			}
			return holdUntilInterrupt(ctx, t)
		})
	}
	return cmd
}

func readMembership(draft *filter, args []string, mayBeZero bool) (want wire.MCMemberRecord, err error) {
	if err := readArguments(&want, draft, args, "mgid"); err != nil {
		return want, err
	}
	if !draft.has("join_state") {
		want.JoinState = wire.JoinFull
	}
	if want.MGID.IsMulticast() || mayBeZero && want.MGID.IsZero() {
		return want, nil
	}
	return want, cli.Usagef("%v is no multicast GID: those start with ff, as in ff15::1234", want.MGID)
}

func groupConditions(draft *filter, want wire.MCMemberRecord) (given []wire.Cond[wire.MCMemberRecord]) {
	m := &wire.Member
	for field, cond := range map[string]wire.Cond[wire.MCMemberRecord]{
		"pkey": m.PKey.Is(want.PKey), "qkey": m.QKey.Is(want.QKey), "sl": m.SL.Is(want.SL),
		"mtu": m.MTU.Is(want.MTU), "rate": m.Rate.Is(want.Rate),
	} {
		if draft.has(field) {
			given = append(given, cond)
		}
	}
	return given
}

func leaveCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leave MGID",
		Short: "Leave a multicast group, whichever program joined it",
		Example: `  madtool sa leave ff15::1234
  madtool sa leave --state SendOnlyFull ff15::1234`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	force := cmd.Flags().Bool("force", false, "leave even an IPoIB group, which can cut off this host's IP traffic")
	draft := newFilter(new(wire.MCMemberRecord))
	fieldFlag(cmd, draft, "state", "join_state", joinStateUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		want, err := readMembership(draft, args, false)
		if err != nil {
			return err
		}
		if err := a.RefuseFrom(changesSA); err != nil {
			return err
		}
		return withSA(cmd.Context(), a, func(_ *cli.Target, client *sa.Client) error {
			err := client.Leave(cmd.Context(), want.MGID, want.JoinState, *force)
			if errors.Is(err, sa.ErrIPoIBGroup) {
				return fmt.Errorf("%w; add --force to leave it all the same", err)
			}
			return err
		})
	}
	return cmd
}
