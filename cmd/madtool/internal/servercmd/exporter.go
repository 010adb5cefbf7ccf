package servercmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/metrics"
)

const defaultExporterAddress = "127.0.0.1:9683"

// Exporter returns the command exporter.
func Exporter(a *cli.App) *cobra.Command {
	var config metrics.ExporterConfig
	var address string
	cmd := &cobra.Command{
		Use:   "exporter",
		Short: "Serve the subnet's links, counters and SA health to Prometheus",
		Long: `Serve the subnet's links, counters and SA health at /metrics, until Ctrl-C or SIGTERM.

It sweeps in the background, so a scrape sends no MAD. With --from it serves
the file's values. See docs/metrics.md.`,
		Example: `  madtool --sim demo exporter &
  curl http://` + defaultExporterAddress + `/metrics
  madtool -C mlx5_0 exporter --fabric compute --listen :9683`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case config.Interval <= 0:
				return cli.Usagef("--interval is %v, want a positive time such as 15s", config.Interval)
			case config.ForgetAfter <= 0:
				return cli.Usagef("--forget is %v, want a positive time such as 24h", config.ForgetAfter)
			}
			listener, err := listenForScrapes("--listen", address)
			if err != nil {
				return err
			}
			defer listener.Close()
			config.QP0.MKey, config.SA.SMKey = a.Options.MKey, a.Options.SMKey
			config.Logger = slog.New(slog.NewTextHandler(a.Stderr, nil))
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error {
				if t.Saved != nil {
					return exportSaved(cmd.Context(), a, t, listener, config)
				}
				return export(cmd.Context(), t, listener, config)
			})
		},
	}
	f := cmd.Flags()
	f.StringVar(&address, "listen", defaultExporterAddress, "serve on this `ADDR`; :PORT means every interface")
	f.StringVar(&config.Fabric, "fabric", "", "label every series with this `NAME` (default: the local port's GUID)")
	f.DurationVar(&config.Interval, "interval", metrics.DefaultInterval, "pause for this `TIME` between sweeps")
	f.DurationVar(&config.ForgetAfter, "forget", metrics.DefaultForgetAfter, "stop exporting a link that has been gone for this `TIME`")
	for _, name := range []string{"listen", "fabric", "interval", "forget"} {
		cli.CompleteFlag(cmd, name, cobra.NoFileCompletions)
	}
	cli.MarkServer(cmd)
	return cmd
}

// export runs an exporter until it is interrupted, which is no failure, or loses its port.
func export(ctx context.Context, t *cli.Target, listener net.Listener, config metrics.ExporterConfig) error {
	config.Names = t.Names
	exporter, err := metrics.NewExporter(ctx, t.Service, config)
	if err != nil {
		return err
	}
	return whileServing(ctx, listener, exporter, func(ctx context.Context) error {
		_ = exporter.Sweep(ctx) // a failure is logged and exported
		if ctx.Err() == nil {
			config.Logger.InfoContext(ctx, "ready", "url", metricsURL(listener))
		}
		return exporter.Run(ctx)
	})
}

// exportSaved serves the file of --from until it is interrupted.
func exportSaved(ctx context.Context, a *cli.App, t *cli.Target, listener net.Listener, config metrics.ExporterConfig) error {
	s, err := a.SnapshotOf(ctx, t, collect.Config{Parts: snapshot.Managers | snapshot.Counters})
	if err != nil {
		return err
	}
	handler := metrics.NewSnapshotHandler(s, config.Fabric)
	config.Logger.InfoContext(ctx, "ready", "url", metricsURL(listener))
	return metrics.Serve(ctx, listener, handler)
}

func listenForScrapes(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, cli.Usagef("%s is %q, want a host and a port such as %s", flag, address, defaultExporterAddress)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

func metricsURL(listener net.Listener) string {
	return "http://" + listener.Addr().String() + "/metrics"
}

// whileServing serves metrics beside work. When either ends, so does the other.
func whileServing(ctx context.Context, listener net.Listener, handler http.Handler, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- metrics.Serve(ctx, listener, handler)
	}()
	err := work(ctx)
	stop()
	return errors.Join(err, <-served)
}
