package sacmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const changesSA = "this command changes what the SA holds"

// withSAUndone is withSA for a command that puts something at the SA. That is
// undone when use returns, unless keep is set and use succeeded. Without keep,
// Ctrl-C is the ordinary end of the command.
func withSAUndone(ctx context.Context, a *cli.App, keep bool, use func(*cli.Target, *sa.Client) error) error {
	if err := a.RefuseFrom(changesSA); err != nil {
		return err
	}
	return withSA(ctx, a, func(t *cli.Target, client *sa.Client) error {
		err := use(t, client)
		if keep && cli.StatusOf(err) == cli.ExitOK {
			return err
		}
		if !keep && ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
			err = nil
		}
		// The service's timeouts bound this, and after a signal so does cleanUpLimit.
		undoErr := client.Close(context.WithoutCancel(ctx))
		if undoErr != nil && errors.Is(err, cli.ErrClosedPipe) {
			return undoErr
		}
		return errors.Join(err, undoErr)
	})
}

// holdUntilInterrupt waits for Ctrl-C, and fails if the port does first.
func holdUntilInterrupt(ctx context.Context, t *cli.Target) error {
	select {
	case <-ctx.Done():
		return nil
	case <-t.Service.Done():
		return t.Service.Err()
	}
}

func printRecord(a *cli.App, record wire.Attribute, brief []string) error {
	encoded := make([]byte, record.Size())
	record.Put(encoded)
	layout := output.Layout[[]byte]{Columns: output.Fields(record.Fields(), a.Options.ShowKeys)}
	layout.Brief = layout.Pick(brief...)
	_, err := cli.PrintRows(a, layout, output.Slice([][]byte{encoded}))
	return err
}

// fieldFlag adds a flag that sets a field of draft's record, in the syntax of --where.
func fieldFlag(cmd *cobra.Command, draft *filter, flag, field, usage string) {
	cmd.Flags().Func(flag, usage, func(text string) error { return draft.set(field, text) })
	cli.CompleteFlag(cmd, flag, cobra.NoFileCompletions)
}

// readArguments sets fields of draft's record from the arguments, in order, and decodes the result.
func readArguments(record wire.Attribute, draft *filter, args []string, fields ...string) error {
	for i, arg := range args {
		if err := draft.set(fields[i], arg); err != nil {
			return cli.Usagef("%w", err)
		}
	}
	return record.Decode(draft.query.Record)
}
