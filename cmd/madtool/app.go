package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
)

// servers are the commands that run until a signal, which is therefore no failure.
var servers = []string{"exporter", "sim", "sm"}

// An app is one run of madtool. Each command is a method that returns its
// *cobra.Command, reaches the fabric by withTarget and prints by printRows.
type app struct {
	options options
	stdout  *dataWriter
	stderr  io.Writer
	// wrappers stand between the service and the target's port, innermost first.
	wrappers []func(mad.Transport) mad.Transport
	// ownsProcess allows settings that would disturb other users of the Go runtime, such as tests.
	ownsProcess bool
	// started is set once the command line has been accepted. Any error before that is one of usage.
	started bool
	state   runState
}

func newApp(stdout, stderr io.Writer) *app {
	a := &app{stderr: stderr}
	a.stdout = &dataWriter{w: stdout, begun: &a.state.needsCleanUp}
	return a
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "madtool",
		Short: "Query an InfiniBand subnet",
		Long: `Query an InfiniBand subnet, through a local port or a simulator.

Exit status: 0 fine, 1 failed, 2 usage, 3 partial result.`,
		Example: `  madtool --sim demo sa nodes          # needs no hardware
  madtool ports
  madtool -C mlx5_1 sa links -o csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), a.options.resolve(cmd.Flags()))
			a.started = err == nil
			a.state.serves.Store(slices.Contains(servers, cmd.Name()))
			return err
		},
	}
	a.options.register(root)
	addVersionFlag(root)
	addManpagesCommand(root)
	root.AddCommand(
		a.countersCommand(),
		a.decodeCommand(),
		a.discoverCommand(),
		a.exporterCommand(),
		a.portsCommand(),
		a.saCommand(),
		a.checkCommand(),
		a.benchCommand(),
		a.saqueryCommand(),
		a.simCommand(),
		a.smCommand(),
		a.smpCommand(),
		a.traceCommand(),
	)
	return root
}

// execute runs the command that args name, and reports its error.
func (a *app) execute(ctx context.Context, root *cobra.Command, args []string) exitStatus {
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case a.stdout.err != nil:
		if err == nil || !errors.Is(err, a.stdout.err) && !errors.Is(a.stdout.err, errClosedPipe) {
			err = errors.Join(err, a.stdout.err) // cobra, for one, ignores a failure to write help
		}
	case err != nil && !a.started:
		err = withStatus(exitUsage, err)
	case a.state.serves.Load() && isInterruption(ctx, err):
		err = nil
	}
	status := statusOf(err)
	if status != exitOK {
		a.notef("%v", err)
	}
	if status == exitUsage {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return status
}

// notef writes a diagnostic to stderr.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, "madtool:", output.Message(strings.TrimSpace(fmt.Sprintf(format, args...))))
}

// printRows writes rows in the chosen format, and returns how many there were.
// An error that comes after some rows marks the result as partial.
func printRows[R any](a *app, layout output.Layout[R], rows iter.Seq2[R, error]) (int, error) {
	count, err := output.Print(a.stdout, a.options.format, layout, rows)
	if err != nil && count > 0 && a.stdout.err == nil {
		err = withStatus(exitPartial, fmt.Errorf("the output is incomplete: %w", err))
	}
	return count, err
}

// needSubcommand is the RunE of a command that only groups others.
func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	problem := errors.New("a command is missing")
	if len(args) > 0 {
		problem = fmt.Errorf("unknown command %q", args[0])
	}
	return usagef("%w; %s takes one of %s", problem, cmd.CommandPath(), strings.Join(names, ", "))
}
