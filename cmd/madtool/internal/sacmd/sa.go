package sacmd

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// SA returns the command sa.
func SA(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sa",
		Short: "Query the subnet administrator",
		Long:  "Query the subnet administrator (SA), the subnet manager's database.",
		Example: `  madtool --sim demo sa nodes
  madtool --sim demo sa ports --where state=Active -o json
  madtool --sim demo sa paths 1 2`,
		RunE: cli.NeedSubcommand,
	}
	cmd.AddCommand(
		nodesCommand(a),
		portsCommand(a),
		linksCommand(a),
		pathsCommand(a),
		switchesCommand(a),
		smsCommand(a),
		groupsCommand(a),
		servicesCommand(a),
		pkeysCommand(a),
		slToVLCommand(a),
		vlArbCommand(a),
		guidsCommand(a),
		lftCommand(a),
		mftCommand(a),
		subscriptionsCommand(a),
		infoCommand(a),
		joinCommand(a),
		leaveCommand(a),
		registerCommand(a),
		unregisterCommand(a),
		watchCommand(a),
	)
	return cmd
}

// needKey ends a sentence about what an SA keeps from untrusted queries.
const needKey = "are shown only to a trusted query: give the SA's key by --sm-key or $MADTOOL_SM_KEY"

// isRefusal reports whether err is what an SA answers when a request needs its key.
func isRefusal(err error) bool {
	return errors.Is(err, sa.StatusInvalidRequest) || errors.Is(err, sa.StatusDenied)
}

// withSA is [cli.App.WithTarget] for a command that talks to the SA.
func withSA(ctx context.Context, a *cli.App, use func(*cli.Target, *sa.Client) error) error {
	return a.WithTarget(ctx, func(t *cli.Target) error {
		client, err := sa.NewClient(ctx, t.Service, sa.Config{SMKey: a.Options.SMKey, Logger: slog.New(slog.NewTextHandler(a.Stderr, nil))})
		if err != nil {
			return err
		}
		return use(t, client)
	})
}

// noteBasis says where a table comes from, if it could be taken for more than it is.
func noteBasis(a *cli.App, t *cli.Target, attr mad.AttrID) {
	switch {
	case attr == wire.AttrLinearFTRecord || attr == wire.AttrMulticastFTRecord:
		a.NoteSimulated(snapshot.Forwarding)
	case attr == wire.AttrPathRecord && t.Saved == nil:
		a.NoteSimulated(snapshot.Forwarding)
	case attr == wire.AttrPathRecord && t.Saved.Parts.Has(snapshot.Forwarding|snapshot.PKeys):
		a.Notef("the paths follow from the saved tables; the subnet manager may have chosen another SL, lifetime or shared P_Key")
	case attr == wire.AttrPKeyTableRecord && t.Saved != nil && t.Saved.Parts.Has(snapshot.PKeys):
		a.Notef("a snapshot leaves out the P_Keys of ports between switches, unless they enforce partitions")
	}
}
