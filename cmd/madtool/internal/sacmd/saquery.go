package sacmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/saquery"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const saqueryName = "saquery"

// Arguments returns what cobra should parse of a process's argv. All that follows
// the command saquery, or a program of that name, is put behind "--".
func Arguments(argv []string) []string {
	args := argv[1:]
	if filepath.Base(argv[0]) == saqueryName {
		return slices.Concat([]string{saqueryName, "--"}, args)
	}
	if !slices.Contains(args, saqueryName) {
		return args
	}
	// Only a trial parse tells the command from an option's value.
	flags := cli.New(io.Discard, io.Discard).Root().PersistentFlags()
	flags.SetInterspersed(false)
	flags.SetOutput(io.Discard)
	if flags.Parse(args) != nil || flags.Arg(0) != saqueryName {
		return args
	}
	return slices.Insert(slices.Clone(args), len(args)-flags.NArg()+1, "--")
}

// Saquery returns the command saquery.
func Saquery(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   saqueryName + " [options] [QUERY] [OPERAND]...",
		Short: "Stand in for infiniband-diags' saquery",
		Long: `Stand in for infiniband-diags' saquery, with its options, output and exit statuses.
So does madtool when it is run through a link named saquery.

madtool's own options go before the word saquery. "madtool saquery -h" lists those that go after it.`,
		Example: `  madtool --sim demo saquery --list
  MADTOOL_SIM=demo madtool saquery PIR 1/1`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := runSaquery(cmd.Context(), a, cmd.Flags(), args)
			switch {
			case err == nil:
				return nil
			case errors.Is(err, saquery.ErrVersion):
				fmt.Fprintln(a.Stderr, "saquery BUILD VERSION: 44.0, as madtool", moduleVersion())
				return nil
			case errors.Is(err, saquery.ErrHelp):
				fmt.Fprint(a.Stderr, saquery.Usage())
				a.Stderr = io.Discard // saquery's help ends with status 2, but there is no fault to report
			}
			return cli.WithStatus(cli.ExitStatus(saquery.ExitStatus(err)), err)
		},
	}
}

func runSaquery(ctx context.Context, a *cli.App, flags *pflag.FlagSet, args []string) error {
	_, optionsFirst := os.LookupEnv("POSIXLY_CORRECT")
	command, err := saquery.Parse(args, saqueryDefaults(a, flags), saquery.Console{
		Stdout:       a.Stdout,
		Warn:         a.Notef,
		Ask:          func(prompt string) (string, error) { return cli.AskSecret(ctx, a.Stderr, prompt) },
		OptionsFirst: optionsFirst,
	})
	if err != nil {
		return err
	}
	o := &a.Options
	o.Local.Device, o.Local.Port, o.Timeout = command.CA, command.Port, cli.Timeout(command.Timeout)
	var names fabric.NameMap
	if command.NameMap != "" {
		o.NameMap = ""
		// Unlike the rest of madtool, saquery goes on without a map that was asked for.
		if names, err = fabric.ReadNameMapFile(command.NameMap, a.FileWarnings()); err != nil {
			a.Notef("ignoring the node name map: %v", err)
		}
	}
	return a.WithTarget(ctx, func(t *cli.Target) error {
		client, err := sa.NewClient(ctx, t.Service, command.SA)
		if err != nil {
			return err
		}
		if command.NameMap == "" {
			names = t.Names
		}
		attr := command.Attribute()
		if attr == wire.AttrNodeRecord {
			a.NoteUnknownFields(t)
		}
		noteBasis(a, t, attr)
		return command.Run(ctx, client, names)
	})
}

// saqueryDefaults lays the options that madtool was given over the system's ibdiag.conf.
func saqueryDefaults(a *cli.App, flags *pflag.FlagSet) saquery.Settings {
	o := &a.Options
	s := saquery.Settings{Timeout: time.Duration(o.Timeout), ShowKeys: o.ShowKeys}
	if err := s.ReadConfig(saquery.DefaultConfig, a.Notef); err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.Notef("%v", err)
	}
	if flags.Changed("ca") {
		s.CA = o.Local.Device
	}
	if flags.Changed("port") {
		s.Port = o.Local.Port
	}
	if flags.Changed("timeout") {
		s.Timeout = time.Duration(o.Timeout)
	}
	if flags.Changed("sm-key") || o.SMKey != 0 {
		s.SA.SMKey = o.SMKey
	}
	return s
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
