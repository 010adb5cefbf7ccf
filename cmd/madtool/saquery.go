package main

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

	"github.com/madstack/madstack/cmd/madtool/internal/saquery"
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/sa"
)

const saqueryName = "saquery"

// arguments returns what cobra should parse of a process's argv. All that follows
// the command saquery, or a program of that name, is put behind "--".
func arguments(argv []string) []string {
	args := argv[1:]
	if filepath.Base(argv[0]) == saqueryName {
		return slices.Concat([]string{saqueryName, "--"}, args)
	}
	if !slices.Contains(args, saqueryName) {
		return args
	}
	// Only a trial parse tells the command from an option's value.
	flags := newApp(io.Discard, io.Discard).rootCommand().PersistentFlags()
	flags.SetInterspersed(false)
	flags.SetOutput(io.Discard)
	if flags.Parse(args) != nil || flags.Arg(0) != saqueryName {
		return args
	}
	return slices.Insert(slices.Clone(args), len(args)-flags.NArg()+1, "--")
}

func (a *app) saqueryCommand() *cobra.Command {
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
			err := a.saquery(cmd.Context(), cmd.Flags(), args)
			switch {
			case err == nil:
				return nil
			case errors.Is(err, saquery.ErrVersion):
				fmt.Fprintln(a.stderr, "saquery BUILD VERSION: 44.0, as madtool", moduleVersion())
				return nil
			case errors.Is(err, saquery.ErrHelp):
				fmt.Fprint(a.stderr, saquery.Usage())
				a.stderr = io.Discard // saquery's help ends with status 2, but there is no fault to report
			}
			return withStatus(exitStatus(saquery.ExitStatus(err)), err)
		},
	}
}

func (a *app) saquery(ctx context.Context, flags *pflag.FlagSet, args []string) error {
	_, optionsFirst := os.LookupEnv("POSIXLY_CORRECT")
	command, err := saquery.Parse(args, a.saqueryDefaults(flags), saquery.Console{
		Stdout:       a.stdout,
		Warn:         a.notef,
		Ask:          func(prompt string) (string, error) { return askSecret(ctx, a.stderr, prompt) },
		OptionsFirst: optionsFirst,
	})
	if err != nil {
		return err
	}
	o := &a.options
	o.local.Device, o.local.Port, o.timeout = command.CA, command.Port, timeout(command.Timeout)
	var names fabric.NameMap
	if command.NameMap != "" {
		o.nameMap = ""
		// Unlike the rest of madtool, saquery goes on without a map that was asked for.
		if names, err = fabric.ReadNameMapFile(command.NameMap, a.fileWarnings()); err != nil {
			a.notef("ignoring the node name map: %v", err)
		}
	}
	return a.withTarget(ctx, func(t *target) error {
		client, err := sa.NewClient(ctx, t.service, command.SA)
		if err != nil {
			return err
		}
		if command.NameMap == "" {
			names = t.names
		}
		return command.Run(ctx, client, names)
	})
}

// saqueryDefaults lays the options that madtool was given over the system's ibdiag.conf.
func (a *app) saqueryDefaults(flags *pflag.FlagSet) saquery.Settings {
	o := &a.options
	s := saquery.Settings{Timeout: time.Duration(o.timeout), ShowKeys: o.showKeys}
	if err := s.ReadConfig(saquery.DefaultConfig, a.notef); err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.notef("%v", err)
	}
	if flags.Changed("ca") {
		s.CA = o.local.Device
	}
	if flags.Changed("port") {
		s.Port = o.local.Port
	}
	if flags.Changed("timeout") {
		s.Timeout = time.Duration(o.timeout)
	}
	if flags.Changed("sm-key") || o.smKey != 0 {
		s.SA.SMKey = o.smKey
	}
	return s
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
