package sacmd

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const endlessLease = math.MaxUint32

func registerCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "register ID NAME",
		Short: "Advertise a service until Ctrl-C",
		Long: `Register a ServiceRecord, renew its lease, and remove it at Ctrl-C.

It replaces any record with the same ID, GID and P_Key.`,
		Example: `  madtool sa register 0x1234 scratch --lease 30s
  madtool --sim demo sa register --keep 0x1234 scratch --data16 988,2`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	keep := cmd.Flags().Bool("keep", false, "exit at once, and leave the record until its lease ends")
	lease := cmd.Flags().Duration("lease", 0, "let the record last this `TIME` unless renewed (default 1m, or for ever with --keep)")
	draft := serviceDraft(cmd)
	for _, bits := range []string{"8", "16", "32", "64"} {
		fieldFlag(cmd, draft, "data"+bits, "data"+bits, "the record's "+bits+"-bit `NUMBERS`, between commas")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var record wire.ServiceRecord
		if err := readArguments(&record, draft, args, "id", "name"); err != nil {
			return err
		}
		switch seconds := *lease / time.Second; {
		case cmd.Flags().Changed("lease") && (seconds < 1 || seconds >= endlessLease || *lease%time.Second != 0):
			return cli.Usagef("--lease is %v, want whole seconds from 1s to %ds", *lease, uint32(endlessLease-1))
		case seconds == 0 && *keep:
			record.Lease = endlessLease
		default:
			record.Lease = uint32(seconds)
		}
		ctx := cmd.Context()
		return withSAUndone(ctx, a, *keep, func(t *cli.Target, client *sa.Client) error {
			advertisement, err := client.Register(ctx, record)
			if err != nil {
				return err
			}
			record = advertisement.Record()
			if err := printRecord(a, &record, []string{"id", "name", "gid", "pkey", "lease"}); err != nil || *keep {
				return err
			}
			a.Notef("registered; Ctrl-C removes the record")
			return holdUntilInterrupt(ctx, t)
		})
	}
	return cmd
}

// serviceDraft adds the flags that, with its ID, identify a service record.
func serviceDraft(cmd *cobra.Command) *filter {
	draft := newFilter(new(wire.ServiceRecord))
	fieldFlag(cmd, draft, "gid", "gid", "the service's `GID` (default this port's)")
	fieldFlag(cmd, draft, "pkey", "pkey", "the service's `P_KEY` (default this port's key to the default partition)")
	return draft
}

func unregisterCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unregister ID",
		Short: "Remove a service record, whichever program registered it",
		Example: `  madtool sa unregister 0x1234
  madtool sa unregister 0x1234 --gid fe80::2:c903:0:1 --pkey 0x8001`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	draft := serviceDraft(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var record wire.ServiceRecord
		if err := readArguments(&record, draft, args, "id"); err != nil {
			return err
		}
		if err := a.RefuseFrom(changesSA); err != nil {
			return err
		}
		return withSA(cmd.Context(), a, func(_ *cli.Target, client *sa.Client) error {
			err := client.Unregister(cmd.Context(), record.ID, record.GID, record.PKey)
			if errors.Is(err, sa.StatusNoRecords) {
				return fmt.Errorf("%w; --gid and --pkey must be as 'madtool sa services' shows them", err)
			}
			return err
		})
	}
	return cmd
}
