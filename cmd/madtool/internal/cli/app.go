package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
)

const serverAnnotation, takesFrom = "server", "takes --from"

// MarkServer says that cmd runs until a signal, which is therefore no failure, and that it takes no --from.
func MarkServer(cmd *cobra.Command) { cmd.Annotations = map[string]string{serverAnnotation: "true"} }

// MarkFileServer is [MarkServer] for a command that can serve the file of --from.
func MarkFileServer(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{serverAnnotation: takesFrom}
}

// An App is one run of madtool. Each command is a function that takes it and returns a
// *cobra.Command, which reaches the fabric by [App.WithTarget] and prints by [PrintRows].
type App struct {
	Options Options
	Stdout  *dataWriter
	Stderr  io.Writer
	// Wrappers stand between the service and the target's port, innermost first.
	Wrappers []func(mad.Transport) mad.Transport
	// ownsProcess allows settings that would disturb other users of the Go runtime, such as tests.
	ownsProcess bool
	// started is set once the command line has been accepted. Any error before that is one of usage.
	started        bool
	notedSimulated bool
	// closeErr is from a target that was closed before its command printed. It fails the run at the end.
	closeErr error
	state    runState
}

// New returns a run that writes to stdout and stderr.
func New(stdout, stderr io.Writer) *App {
	a := &App{Stderr: stderr}
	a.Stdout = &dataWriter{w: stdout, begun: &a.state.needsCleanUp}
	return a
}

// Root returns the top command with the options that every command takes, and no commands yet.
func (a *App) Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "madtool",
		Short: "Query an InfiniBand subnet",
		Long: `Query an InfiniBand subnet, through a local port, a simulator or a saved file.

Exit status: 0 fine, 1 failed, 2 usage, 3 findings or a partial result.`,
		Example: `  madtool --sim demo sa nodes          # needs no hardware
  madtool ports
  madtool -C mlx5_1 sa links -o csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), a.Options.resolve(cmd.Flags()))
			serves := cmd.Annotations[serverAnnotation] != ""
			if serves && cmd.Annotations[serverAnnotation] != takesFrom && err == nil {
				err = a.RefuseFrom(cmd.Name() + " is a server")
			}
			a.started = err == nil
			a.state.serves.Store(serves)
			return err
		},
	}
	a.Options.register(root)
	return root
}

// Execute runs the command that args name, and reports its error.
func (a *App) Execute(ctx context.Context, root *cobra.Command, args []string) ExitStatus {
	root.SetArgs(args)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case a.Stdout.err != nil:
		if err == nil || !errors.Is(err, a.Stdout.err) && !errors.Is(a.Stdout.err, ErrClosedPipe) {
			err = errors.Join(err, a.Stdout.err) // cobra, for one, ignores a failure to write help
		}
	case err != nil && !a.started:
		err = WithStatus(ExitUsage, err)
	case a.state.serves.Load() && isInterruption(ctx, err):
		err = nil
	}
	if a.closeErr != nil {
		err = errors.Join(err, a.closeErr)
	}
	status := StatusOf(err)
	if status != ExitOK {
		a.Notef("%v", err)
	}
	if status == ExitUsage && !cmd.Hidden {
		fmt.Fprintf(a.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return status
}

// Notef writes a diagnostic to stderr.
func (a *App) Notef(format string, args ...any) {
	fmt.Fprintln(a.Stderr, "madtool:", output.Message(strings.TrimSpace(fmt.Sprintf(format, args...))))
}

// PrintRows writes rows in the chosen format, and returns how many there were.
// An error that comes after some rows marks the result as partial.
func PrintRows[R any](a *App, layout output.Layout[R], rows iter.Seq2[R, error]) (int, error) {
	count, err := output.Print(a.Stdout, a.Options.Format, layout, rows)
	if err != nil && count > 0 && a.Stdout.err == nil {
		err = WithStatus(ExitPartial, fmt.Errorf("the output is incomplete: %w", err))
	}
	return count, err
}

// NeedSubcommand is the RunE of a command that only groups others.
func NeedSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	problem := errors.New("a command is missing")
	if len(args) > 0 {
		problem = fmt.Errorf("unknown command %q", args[0])
	}
	return Usagef("%w; %s takes one of %s", problem, cmd.CommandPath(), strings.Join(names, ", "))
}
