package servercmd

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/metrics"
)

// SM returns the command sm.
func SM(a *cli.App) *cobra.Command {
	var config sm.Config
	var realHardware bool
	var metricsAddress string
	cmd := &cobra.Command{
		Use:   "sm",
		Short: "Run a subnet manager and its SA",
		Long: `Run a subnet manager and its SA, until Ctrl-C or SIGTERM.

It stays standby beside another master. It lacks much that OpenSM has, and has
run on simulators only: see docs/subnet-manager.md.`,
		Example: `  madtool --ibsim lab sm
  madtool -C mlx5_0 sm --real-hardware`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o := &a.Options
			switch {
			case !o.Simulated() && !realHardware:
				return cli.Usagef("a subnet manager rewrites the LIDs and routes of the whole subnet; add --real-hardware to allow that.\n%s", cli.SimulatorHint)
			case config.Priority > sm.MaxPriority:
				return cli.Usagef("--priority is %d, want 0 to %d", config.Priority, sm.MaxPriority)
			case config.SweepInterval < 0:
				return cli.Usagef("--sweep is %v, want a positive time, or 0 for never", config.SweepInterval)
			case config.SweepInterval == 0:
				config.SweepInterval = -1
			}
			config.SA.SMKey, config.Logger = o.SMKey, slog.New(slog.NewTextHandler(a.Stderr, nil))
			o.Managing = true
			if metricsAddress != "" {
				return manageWithMetrics(cmd.Context(), a, metricsAddress, config)
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return manage(cmd.Context(), t.Service, config) })
		},
	}
	f := cmd.Flags()
	f.Uint8Var(&config.Priority, "priority", 0, "stand for master with this `PRIORITY`, from 0 to 15")
	f.DurationVar(&config.SweepInterval, "sweep", sm.DefaultSweepInterval, "sweep after this `TIME` without a trap; 0 for never")
	f.BoolVar(&realHardware, "real-hardware", false, "allow it to configure the subnet of a local port")
	f.StringVar(&metricsAddress, "metrics", "", "serve Prometheus metrics of its MAD traffic on this `ADDR`")
	cli.CompleteFlag(cmd, "metrics", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "priority", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "sweep", cobra.NoFileCompletions)
	cli.MarkServer(cmd)
	return cmd
}

func manageWithMetrics(ctx context.Context, a *cli.App, address string, config sm.Config) error {
	listener, err := listenForScrapes("--metrics", address) // first, so that a bad address leaves the subnet alone
	if err != nil {
		return err
	}
	defer listener.Close()
	return a.WithTarget(ctx, func(t *cli.Target) error {
		config.Logger.InfoContext(ctx, "serving metrics", "url", metricsURL(listener))
		return whileServing(ctx, listener, metrics.NewHandler(t.Service), func(ctx context.Context) error {
			return manage(ctx, t.Service, config)
		})
	})
}

// manage runs a subnet manager until it is interrupted, which is no failure, or loses its port.
func manage(ctx context.Context, service *mad.Service, config sm.Config) error {
	manager, err := sm.Start(ctx, service, config)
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
	config.Logger.InfoContext(ctx, "ready", "state", role)
	select {
	case <-ctx.Done():
	case <-service.Done():
	}
	return errors.Join(service.Err(), manager.Close())
}
