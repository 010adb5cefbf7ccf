package fabriccmd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/fabric/web"
	"github.com/madstack/madstack/internal/monitor"
)

// webOptions holds the flags of web.
type webOptions struct {
	files     cli.CheckFiles
	judge     analysis.Config
	http      cli.HTTPOptions
	hostNames []string
	watch     web.WatchConfig
}

// Web returns the command web.
func Web(a *cli.App) *cobra.Command {
	var o webOptions
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Show the fabric as a page in the browser",
		Long: `Show the fabric as a page in the browser, until Ctrl-C or SIGTERM: the findings of
"check --routes --cables", a map, each switch, host, cable and route, and what changed.

The page only reads. One loop sweeps the fabric, however many people look.
With --from it shows the file. See docs/web.md.`,
		Example: `  madtool --sim demo web &
  madtool --from saved.snap web
  madtool web --state-dir /var/lib/madtool-web   # the timeline outlives a restart
  madtool web --listen :9684 --web.config.file web.yml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(cmd, a); err != nil {
				return err
			}
			if err := o.files.Read(cmd, a, &o.judge); err != nil {
				return err
			}
			server, err := a.Listen("--listen", o.http)
			if err != nil {
				return err
			}
			defer server.Close()
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return o.serve(cmd.Context(), a, t, server) })
		},
	}
	o.files.Register(cmd)
	o.http.Register(cmd, "127.0.0.1:9684")
	flags := cmd.Flags()
	flags.StringSliceVar(&o.hostNames, "allow-host", nil, "also answer requests for these host `NAMES`, such as a proxy's")
	flags.DurationVar(&o.watch.Interval, "interval", monitor.DefaultInterval, "pause for this `TIME` between sweeps")
	flags.StringVar(&o.watch.StateDir, "state-dir", "", "keep the expected cabling and the timeline in this `DIR`")
	flags.BoolVar(&o.judge.Routes, "routes", true, "read and judge the forwarding tables, from which routes are drawn")
	flags.BoolVar(&o.judge.Cables, "cables", true, "read and judge the modules, bit error rates, fans and firmware")
	cli.CompleteFlag(cmd, "allow-host", cobra.NoFileCompletions)
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	cli.MarkFileServer(cmd)
	return cmd
}

func (o *webOptions) validate(cmd *cobra.Command, a *cli.App) error {
	for _, name := range o.hostNames {
		if name == "" || strings.ContainsAny(name, "/* ") {
			return cli.Usagef("--allow-host is %q, want a host name such as fabric.example.com", name)
		}
	}
	if o.watch.Interval <= 0 {
		return cli.Usagef("--interval is %v, want a positive time such as 15s", o.watch.Interval)
	}
	return a.CheckStateDir(cmd.Flags().Changed("state-dir"), o.watch.StateDir)
}

func (o *webOptions) serve(ctx context.Context, a *cli.App, t *cli.Target, server *cli.HTTPServer) error {
	log := slog.New(slog.NewTextHandler(a.Stderr, nil))
	// A viewer's request must not keep the port's answers waiting for the one thread that other commands use.
	runtime.SetDefaultGOMAXPROCS()
	name, _, _ := net.SplitHostPort(o.http.Address)
	names, url := append([]string{name}, o.hostNames...), server.URL+"/"
	if !server.Addr().(*net.TCPAddr).IP.IsLoopback() {
		if machine, err := os.Hostname(); err == nil {
			// No browser opens the address that means every interface.
			names, url = append(names, machine), strings.NewReplacer("//[::]:", "//"+machine+":", "//0.0.0.0:", "//"+machine+":").Replace(url)
		}
		if !server.Guarded {
			log.WarnContext(ctx, "anyone who reaches this address can see the fabric; --web.config.file sets a password")
		}
	}
	if o.judge.Against != nil {
		o.judge.Against.SetNames(t.Names)
	}
	handler := web.NewHandler(names...)
	ready := func() { log.InfoContext(ctx, "ready", "url", url) }
	if t.Saved != nil {
		handler.Show(t.Saved, analysis.Check(t.Saved, o.judge))
		return server.Serve(ctx, handler, func(ctx context.Context) error {
			ready()
			<-ctx.Done()
			return nil
		})
	}
	a.SpareMemory()
	o.watch.Check, o.watch.Names, o.watch.Logger, o.watch.Ready = o.judge, t.Names, log, ready
	a.NoteSimulated(snapshot.Forwarding | snapshot.Counters)
	return server.Serve(ctx, handler, func(ctx context.Context) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var lost error
		err := handler.Watch(ctx, func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			s, err := a.Collect(ctx, t, collect.Config{Parts: parts})
			// A port that is lost stays lost to this process, so only a restart can help.
			if lost = t.Service.Err(); lost != nil {
				stop()
			}
			return s, err
		}, o.watch)
		return errors.Join(lost, err)
	})
}
