package servercmd

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/httpserve"
	"github.com/madstack/madstack/metrics"
)

const defaultExporterAddress = "127.0.0.1:9683"

// Exporter returns the command exporter.
func Exporter(a *cli.App) *cobra.Command {
	var config metrics.ExporterConfig
	var listen cli.HTTPOptions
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
			server, err := a.Listen("--listen", listen)
			if err != nil {
				return err
			}
			defer server.Close()
			config.QP0.MKey, config.SA.SMKey = a.Options.MKey, a.Options.SMKey
			config.Logger = slog.New(slog.NewTextHandler(a.Stderr, nil))
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error {
				if t.Saved != nil {
					return exportSaved(cmd.Context(), a, t, server, config)
				}
				return export(cmd.Context(), t, server, config)
			})
		},
	}
	f := cmd.Flags()
	listen.Register(cmd, defaultExporterAddress)
	f.StringVar(&config.Fabric, "fabric", "", "label every series with this `NAME` (default: the local port's GUID)")
	f.DurationVar(&config.Interval, "interval", metrics.DefaultInterval, "pause for this `TIME` between sweeps")
	f.DurationVar(&config.ForgetAfter, "forget", metrics.DefaultForgetAfter, "stop exporting a link that has been gone for this `TIME`")
	for _, name := range []string{"fabric", "interval", "forget"} {
		cli.CompleteFlag(cmd, name, cobra.NoFileCompletions)
	}
	cli.MarkServer(cmd)
	return cmd
}

// export runs an exporter until it is interrupted, which is no failure, or loses its port.
func export(ctx context.Context, t *cli.Target, server *cli.HTTPServer, config metrics.ExporterConfig) error {
	config.Names = t.Names
	exporter, err := metrics.NewExporter(ctx, t.Service, config)
	if err != nil {
		return err
	}
	return server.Serve(ctx, httpserve.Metrics(exporter), func(ctx context.Context) error {
		_ = exporter.Sweep(ctx) // a failure is logged and exported
		if ctx.Err() == nil {
			config.Logger.InfoContext(ctx, "ready", "url", server.URL+"/metrics")
		}
		return exporter.Run(ctx)
	})
}

// exportSaved serves the file of --from until it is interrupted.
func exportSaved(ctx context.Context, a *cli.App, t *cli.Target, server *cli.HTTPServer, config metrics.ExporterConfig) error {
	s, err := a.SnapshotOf(ctx, t, collect.Config{Parts: snapshot.Managers | snapshot.Counters})
	if err != nil {
		return err
	}
	handler := metrics.NewSnapshotHandler(s, config.Fabric)
	return server.Serve(ctx, httpserve.Metrics(handler), func(ctx context.Context) error {
		config.Logger.InfoContext(ctx, "ready", "url", server.URL+"/metrics")
		<-ctx.Done()
		return nil
	})
}
