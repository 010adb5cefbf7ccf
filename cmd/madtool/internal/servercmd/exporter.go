package servercmd

import (
	"context"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/httpserve"
	"github.com/madstack/madstack/metrics"
)

const defaultExporterAddress = "127.0.0.1:9683"

var seriesSets = []string{"full", "lean"}

// Exporter returns the command exporter.
func Exporter(a *cli.App) *cobra.Command {
	var config metrics.ExporterConfig
	var listen cli.HTTPOptions
	var files cli.CheckFiles
	var series string
	cmd := &cobra.Command{
		Use:   "exporter",
		Short: "Serve the subnet's links, counters and findings to Prometheus",
		Long: `Serve the subnet's links, counters, SA health and the findings of check at /metrics,
until Ctrl-C or SIGTERM.

It sweeps in the background, so a scrape sends no MAD. With --from it serves
the file's values. See docs/metrics.md.`,
		Example: `  madtool --sim demo exporter &
  curl http://` + defaultExporterAddress + `/metrics
  madtool -C mlx5_0 exporter --fabric compute --listen :9683
  madtool exporter --series lean --state-dir /var/lib/madtool-exporter`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := validateExporter(cmd, a, config, series); err != nil {
				return err
			}
			var check analysis.Config
			if err := files.Read(cmd, a, &check); err != nil {
				return err
			}
			config.Lean, config.Against, config.Plan, config.Policy = series == "lean", check.Against, check.Plan, check.Policy
			server, err := a.Listen("--listen", listen)
			if err != nil {
				return err
			}
			defer server.Close()
			config.QP0.MKey, config.SA.SMKey = a.Options.MKey, a.Options.SMKey
			config.Logger = slog.New(slog.NewTextHandler(a.Stderr, nil))
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error {
				if config.Against != nil {
					config.Against.SetNames(t.Names)
				}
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
	f.StringVar(&series, "series", "full", "export this `SET` of series: full, or lean for a large fabric")
	f.StringVar(&config.StateDir, "state-dir", "", "keep the expected cabling in this `DIR`, so that a lost link outlives a restart")
	files.Register(cmd)
	cli.CompleteFlag(cmd, "series", cobra.FixedCompletions(seriesSets, cobra.ShellCompDirectiveNoFileComp))
	for _, name := range []string{"fabric", "interval", "forget"} {
		cli.CompleteFlag(cmd, name, cobra.NoFileCompletions)
	}
	cli.MarkFileServer(cmd)
	return cmd
}

func validateExporter(cmd *cobra.Command, a *cli.App, config metrics.ExporterConfig, series string) error {
	switch {
	case config.Interval <= 0:
		return cli.Usagef("--interval is %v, want a positive time such as 15s", config.Interval)
	case config.ForgetAfter <= 0:
		return cli.Usagef("--forget is %v, want a positive time such as 24h", config.ForgetAfter)
	case !slices.Contains(seriesSets, series):
		return cli.Usagef("--series is %q, want full or lean", series)
	}
	return a.CheckStateDir(cmd.Flags().Changed("state-dir"), config.StateDir)
}

// export runs an exporter until it is interrupted, which is no failure, or loses its port.
func export(ctx context.Context, t *cli.Target, server *cli.HTTPServer, config metrics.ExporterConfig) error {
	config.Names = t.Names
	exporter, err := metrics.NewExporter(ctx, t.Service, config)
	if err != nil {
		return err
	}
	defer exporter.Close()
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
	return server.Serve(ctx, httpserve.Metrics(config.SnapshotHandler(s)), func(ctx context.Context) error {
		config.Logger.InfoContext(ctx, "ready", "url", server.URL+"/metrics")
		<-ctx.Done()
		return nil
	})
}
