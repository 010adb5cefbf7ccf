package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/sa"
)

func (a *app) saCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sa",
		Short: "Query the subnet administrator",
		Long:  "Query the subnet administrator (SA), the subnet manager's database.",
		Example: `  madtool --sim demo sa nodes
  madtool --sim demo sa ports --where state=Active -o json
  madtool --sim demo sa paths 1 2`,
		RunE: needSubcommand,
	}
	cmd.AddCommand(
		a.saNodesCommand(),
		a.saPortsCommand(),
		a.saLinksCommand(),
		a.saPathsCommand(),
		a.saSwitchesCommand(),
		a.saSMsCommand(),
		a.saGroupsCommand(),
		a.saServicesCommand(),
		a.saPKeysCommand(),
		a.saSLToVLCommand(),
		a.saVLArbCommand(),
		a.saGUIDsCommand(),
		a.saLFTCommand(),
		a.saMFTCommand(),
		a.saSubscriptionsCommand(),
		a.saInfoCommand(),
		a.saJoinCommand(),
		a.saLeaveCommand(),
		a.saRegisterCommand(),
		a.saUnregisterCommand(),
		a.saWatchCommand(),
	)
	return cmd
}

// needKey ends a sentence about what an SA keeps from untrusted queries.
const needKey = "are shown only to a trusted query: give the SA's key by --sm-key or $MADTOOL_SM_KEY"

// isRefusal reports whether err is what an SA answers when a request needs its key.
func isRefusal(err error) bool {
	return errors.Is(err, sa.StatusInvalidRequest) || errors.Is(err, sa.StatusDenied)
}

// withSA is withTarget for a command that talks to the SA.
func (a *app) withSA(ctx context.Context, use func(*target, *sa.Client) error) error {
	return a.withTarget(ctx, func(t *target) error {
		client, err := sa.NewClient(ctx, t.service, sa.Config{SMKey: a.options.smKey, Logger: slog.New(slog.NewTextHandler(a.stderr, nil))})
		if err != nil {
			return err
		}
		return use(t, client)
	})
}
