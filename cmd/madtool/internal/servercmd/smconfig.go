package servercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/umad"
)

// smSetup makes a subnet manager's configuration from the flags and the files that they name.
type smSetup struct {
	flags   *pflag.FlagSet
	options *cli.Options
	log     *slog.Logger

	priority                                    uint8
	sweep                                       time.Duration
	engine, partitionFile, configFile, stateDir string
}

func (s *smSetup) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Uint8Var(&s.priority, "priority", 0, "stand for master with this `PRIORITY`, from 0 to 15")
	f.DurationVar(&s.sweep, "sweep", sm.DefaultSweepInterval, "sweep after this `TIME` without a trap; 0 for never")
	f.StringVar(&s.engine, "routing", "auto", "route with this `ENGINE`: "+strings.Join(routing.Names(), ", "))
	f.StringVar(&s.partitionFile, "partitions", "", "give ports the P_Keys of this `FILE`, OpenSM's partitions.conf")
	f.StringVar(&s.configFile, "config", "", "take what the flags leave open from this `FILE`, OpenSM's opensm.conf")
	f.StringVar(&s.stateDir, "state-dir", "", "keep LIDs across restarts in this `DIR`, as OpenSM's guid2lid")
	cli.CompleteFlag(cmd, "priority", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "sweep", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "routing", cobra.FixedCompletions(routing.Names(), cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "state-dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func (s *smSetup) checkFlags() error {
	switch {
	case s.priority > sm.MaxPriority:
		return cli.Usagef("--priority is %d, want 0 to %d", s.priority, sm.MaxPriority)
	case s.sweep < 0:
		return cli.Usagef("--sweep is %v, want a positive time, or 0 for never", s.sweep)
	}
	if _, err := routing.Named(s.engine); err != nil {
		return cli.Usagef("--routing: %v", err)
	}
	// An unset shell variable must not start a manager without its site's partitions.
	for _, name := range []string{"partitions", "config", "state-dir"} {
		if f := s.flags.Lookup(name); f.Changed && f.Value.String() == "" {
			return cli.Usagef("--%s is empty", name)
		}
	}
	return nil
}

// read reads the files anew, and logs their warnings.
func (s *smSetup) read(ctx context.Context) (o opensm.Options, err error) {
	if s.configFile != "" {
		if o, err = readSiteFile(ctx, s, s.configFile, opensm.ReadOptions); err != nil {
			return o, err
		}
		o.PartitionFile = cmp.Or(o.PartitionFile, opensm.DefaultPartitionFile)
	}
	if err := s.applyFlags(&o); err != nil || o.PartitionFile == "" {
		return o, err
	}
	partitions, err := readSiteFile(ctx, s, o.PartitionFile, opensm.ReadPartitions)
	switch {
	case err == nil:
		partitions.AllowBoth, o.Config.Partitions = o.AllowBothPKeys, partitions
	case errors.Is(err, fs.ErrNotExist) && s.partitionFile == "" && o.PartitionFile == opensm.DefaultPartitionFile:
		return o, nil // every opensm.conf names it, and few sites have it
	}
	return o, err
}

func readSiteFile[T any](ctx context.Context, s *smSetup, path string, read func(io.Reader, string) (T, []error, error)) (T, error) {
	return cli.Await(ctx, func() (result T, err error) {
		f, err := os.Open(path)
		if err != nil {
			return result, err
		}
		defer f.Close()
		result, warnings, err := read(f, path)
		s.warn(ctx, warnings)
		return result, err
	})
}

func (s *smSetup) warn(ctx context.Context, warnings []error) {
	for _, warning := range warnings {
		s.log.WarnContext(ctx, warning.Error())
	}
}

// applyFlags lets the flags, and the variables of the keys, win over the file.
func (s *smSetup) applyFlags(o *opensm.Options) (err error) {
	c, given := &o.Config, s.flags.Changed
	c.Logger, o.PartitionFile = s.log, cmp.Or(s.partitionFile, o.PartitionFile)
	c.Window = min(c.Window, s.options.Window)
	if given("window") {
		c.Window = s.options.Window
	}
	if given("priority") {
		c.Priority = s.priority
	}
	if given("sweep") {
		c.SweepInterval = cmp.Or(s.sweep, -1)
	}
	if given("m-key") || s.options.MKey != 0 {
		c.MKey = s.options.MKey
	}
	if given("sm-key") || s.options.SMKey != 0 {
		c.SMKey, c.SA.SMKey = s.options.SMKey, s.options.SMKey
	}
	if given("routing") {
		c.Routing, err = routing.Named(s.engine)
	}
	return err
}

// configureTarget gives the target what the file says of it and the flags do not.
func (s *smSetup) configureTarget(ctx context.Context, o opensm.Options) error {
	if o.Timeout != 0 && !s.flags.Changed("timeout") {
		s.options.Timeout = cli.Timeout(o.Timeout)
	}
	if o.Tries != 0 && !s.flags.Changed("retries") {
		if err := s.flags.Set("retries", strconv.Itoa(o.Tries-1)); err != nil {
			return err
		}
	}
	switch {
	case o.Port == 0, s.flags.Changed("ca"), s.flags.Changed("port"), s.flags.Changed("host"):
		return nil
	case s.options.Simulated():
		s.log.WarnContext(ctx, s.configFile+": guid is not honoured on a simulator: choose the node with --host")
		return nil
	}
	ports, err := umad.Ports()
	i := slices.IndexFunc(ports, func(p umad.LocalPort) bool { return p.GUID == o.Port })
	if i < 0 { // another port may be on another subnet
		return errors.Join(fmt.Errorf("%s: guid is %v, which is no port of this machine", s.configFile, o.Port), err)
	}
	s.options.Local.Device, s.options.Local.Port = ports[i].Device, ports[i].Number
	return nil
}

// needRestart names the settings that differ between two readings, and that a running manager cannot change.
func needRestart(running, next opensm.Options) (names []string) {
	a, b := running.Config, next.Config
	for name, differs := range map[string]bool{
		"guid":                running.Port != next.Port,
		"m_key":               a.MKey != b.MKey,
		"max_wire_smps":       a.Window != b.Window,
		"sa_key":              a.SA.SMKey != b.SA.SMKey,
		"sm_key":              a.SMKey != b.SMKey,
		"sm_priority":         a.Priority != b.Priority,
		"transaction_retries": running.Tries != next.Tries,
		"transaction_timeout": running.Timeout != next.Timeout,

		"sminfo_polling_timeout or polling_retry_number": a.TakeoverAfter != b.TakeoverAfter,
	} {
		if differs {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
