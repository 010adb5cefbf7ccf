package servercmd

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/internal/httpserve"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/metrics"
)

// SM returns the command sm.
func SM(a *cli.App) *cobra.Command {
	run := smRun{smSetup: smSetup{options: &a.Options}}
	var realHardware bool
	cmd := &cobra.Command{
		Use:   "sm",
		Short: "Run a subnet manager and its SA",
		Long: `Run a subnet manager and its SA, until Ctrl-C or SIGTERM.

It reads OpenSM's files, and SIGHUP makes it read them again. It has no QoS,
and has run on simulators only: see docs/subnet-manager.md.`,
		Example: `  madtool --ibsim lab sm
  madtool --ibsim lab sm --partitions partitions.conf
  madtool sm --real-hardware --config /etc/opensm/opensm.conf --state-dir /var/cache/opensm`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !a.Options.Simulated() && !realHardware {
				return cli.Usagef("a subnet manager rewrites the LIDs and routes of the whole subnet; add --real-hardware to allow that.\n%s", cli.SimulatorHint)
			}
			run.flags, run.log = cmd.Flags(), slog.New(slog.NewTextHandler(a.Stderr, nil))
			if err := run.checkFlags(); err != nil {
				return err
			}
			a.Options.Managing = true
			return run.start(cmd.Context(), a)
		},
	}
	run.register(cmd)
	f := cmd.Flags()
	f.BoolVar(&realHardware, "real-hardware", false, "allow it to configure the subnet of a local port")
	f.StringVar(&run.metricsAddress, "metrics", "", "serve Prometheus metrics of its MAD traffic on this `ADDR`")
	cli.CompleteFlag(cmd, "metrics", cobra.NoFileCompletions)
	cli.MarkServer(cmd)
	return cmd
}

// An smRun is one run of the command sm.
type smRun struct {
	smSetup
	metricsAddress string
	started        opensm.Options
	hangups        chan os.Signal
}

// start opens the port last, so that a bad file, directory or address leaves the subnet alone.
func (r *smRun) start(ctx context.Context, a *cli.App) (err error) {
	r.hangups = make(chan os.Signal, 1)
	signal.Notify(r.hangups, syscall.SIGHUP) // from now on, or one during the bring-up would kill the manager
	defer signal.Stop(r.hangups)
	if r.started, err = r.read(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	if err := r.configureTarget(ctx, r.started); err != nil {
		return err
	}
	if r.stateDir != "" {
		dir, warnings, err := opensm.OpenStateDir(r.stateDir)
		if err != nil {
			return err
		}
		defer dir.Close()
		r.warn(ctx, warnings)
		r.started.Config.LIDs = dir
	}
	if r.metricsAddress == "" {
		return a.WithTarget(ctx, func(t *cli.Target) error { return r.manage(ctx, t.Service) })
	}
	server, err := a.Listen("--metrics", cli.HTTPOptions{Address: r.metricsAddress})
	if err != nil {
		return err
	}
	defer server.Close()
	return a.WithTarget(ctx, func(t *cli.Target) error {
		r.log.InfoContext(ctx, "serving metrics", "url", server.URL+"/metrics")
		return server.Serve(ctx, httpserve.Metrics(metrics.NewHandler(t.Service)), func(ctx context.Context) error {
			return r.manage(ctx, t.Service)
		})
	})
}

// manage runs a subnet manager until it is interrupted, which is no failure, or loses its port.
func (r *smRun) manage(ctx context.Context, service *mad.Service) error {
	manager, err := sm.Start(ctx, service, r.started.Config)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	role := "master"
	if manager.State() != wire.SMMaster {
		role = "standby"
	}
	r.log.InfoContext(ctx, "ready", "state", role)
	for {
		select {
		case <-r.hangups:
			r.reload(ctx, manager)
		case <-ctx.Done():
			return errors.Join(service.Err(), manager.Close())
		case <-service.Done():
			return errors.Join(service.Err(), manager.Close())
		}
	}
}

// reload applies the files only if all of them are good.
func (r *smRun) reload(ctx context.Context, manager *sm.Manager) {
	next, err := r.read(ctx)
	if err != nil {
		r.log.ErrorContext(ctx, "reload refused; the running configuration stays", "error", err)
		return
	}
	if names := needRestart(r.started, next); len(names) > 0 {
		r.log.WarnContext(ctx, "these changes wait for a restart", "settings", strings.Join(names, ", "))
	}
	next.Config.LIDs = r.started.Config.LIDs
	switch err := manager.Reconfigure(ctx, next.Config); {
	case err == nil:
		r.log.InfoContext(ctx, "reloaded")
	case ctx.Err() == nil:
		r.log.ErrorContext(ctx, "the new configuration is in force, but its sweep failed", "error", err)
	}
}
