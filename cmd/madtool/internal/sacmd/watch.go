package sacmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const (
	minPollInterval = time.Second
	maxUndescribed  = 1024 // notices that have their time, and wait for their port
	milliseconds    = "2006-01-02T15:04:05.000Z07:00"
)

var eventNames = map[wire.TrapNumber]string{
	wire.TrapGIDUp: "port-up", wire.TrapGIDDown: "port-down",
	wire.TrapGroupCreated: "group-created", wire.TrapGroupDeleted: "group-deleted",
	wire.TrapLinkState: "link-state", wire.TrapLinkIntegrity: "link-integrity",
	wire.TrapBufferOverrun: "buffer-overrun", wire.TrapFlowControlWatchdog: "flow-control",
	wire.TrapLocalChange: "port-changed", wire.TrapSystemImage: "system-image",
	wire.TrapBadMKey: "bad-mkey", wire.TrapBadPKey: "bad-pkey", wire.TrapBadQKey: "bad-qkey", wire.TrapSwitchBadPKey: "switch-bad-pkey",
}

// An event is a notice, with what it is about.
type event struct {
	inferred bool // from the SA's tables, and not reported by it
	arrived  time.Time
	trap     wire.TrapNumber
	encoded  []byte
	lid      mad.LID // zero if the subject has a GID
	gid      mad.GID
	port     uint8         // zero if it is not known
	state    mad.PortState // what a link-state trap's port became
	name     string
	peer     *snapshot.Port // what was cabled to the port when the watch began
}

func watchCommand(a *cli.App) *cobra.Command {
	names := slices.Sorted(maps.Values(eventNames))
	cmd := &cobra.Command{
		Use:   "watch [EVENT]...",
		Short: "Print the SA's notices as they come, until Ctrl-C",
		Long: "Subscribe to the SA's notices, print each as it comes, and unsubscribe at Ctrl-C.\n\n" +
			"A link-state notice names only a switch, so that is asked which ports changed.\n" +
			"If notices may have been lost, say so and infer what changed from the SA's tables.\n" +
			"If another program receives the port's notices, poll those tables instead.\n\n" +
			"An EVENT is a trap number or one of these. With none, all are watched.\n  " + strings.Join(names, "\n  "),
		Example: `  madtool sa watch
  madtool sa watch port-up port-down -o jsonl
  madtool sa watch 128 --count 1                # wait for a link to change`,
		ValidArgsFunction: cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp),
	}
	count := cmd.Flags().Uint("count", 0, "exit after `N` notices")
	interval := cmd.Flags().Duration("interval", 0, "when polling, read the tables at least once in this `TIME` (default 10s, or more on a large subnet)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("interval") && *interval < minPollInterval {
			return cli.Usagef("--interval must be at least %v, as each poll reads whole tables", minPollInterval)
		}
		traps := make([]wire.TrapNumber, len(args))
		for i, arg := range args {
			var ok bool
			if traps[i], ok = parseEvent(arg); !ok {
				return cli.Usagef("no event %q; want a trap number or one of %s", arg, strings.Join(names, ", "))
			}
		}
		ctx := cmd.Context()
		return withSAUndone(ctx, a, false, func(t *cli.Target, client *sa.Client) error {
			return watch(ctx, a, t, client, sa.WatchConfig{Traps: traps, Interval: *interval}, *count)
		})
	}
	return cmd
}

func parseEvent(text string) (wire.TrapNumber, bool) {
	for trap, name := range eventNames {
		if fieldKey(name) == fieldKey(text) {
			return trap, true
		}
	}
	number, err := strconv.ParseUint(text, 0, 16)
	return wire.TrapNumber(number), err == nil
}

func watch(ctx context.Context, a *cli.App, t *cli.Target, client *sa.Client, config sa.WatchConfig, count uint) error {
	source, err := client.Watch(ctx, config)
	if err != nil {
		isSecurity := func(trap wire.TrapNumber) bool { return trap >= wire.TrapBadMKey && trap <= wire.TrapSwitchBadPKey }
		if a.Options.SMKey == 0 && isRefusal(err) && slices.ContainsFunc(config.Traps, isSecurity) {
			return fmt.Errorf("%w; notices of bad keys %s", err, needKey)
		}
		return err
	}
	// The names are read now, as a port that has gone down has none at the SA.
	nodes, err := readNodeTable(ctx, client, t.Names)
	if err != nil {
		return err
	}
	links := &linkTable{client: client, smps: a.SMPClient(t)}
	if len(config.Traps) == 0 || slices.ContainsFunc(config.Traps, mayBeAboutALink) {
		if err := links.read(ctx, collect.Config{Names: t.Names}); err != nil {
			a.Notef("the ports that change cannot be named: %v", err)
		}
	}
	if source.Polls() {
		a.Notef("watching by polling about every %v, as another program receives this port's notices; "+
			"only port-up, port-down, group-created, group-deleted and link-state can be seen; Ctrl-C ends it", source.Interval().Round(time.Second))
	} else {
		a.Notef("watching; Ctrl-C unsubscribes")
	}
	w := watcher{app: a, source: source, nodes: nodes, links: links}
	if _, err := cli.PrintRows(a, eventLayout(), w.events(ctx, count)); err != nil || w.loss == nil {
		return err
	}
	return cli.WithStatus(cli.ExitPartial, fmt.Errorf("the output may be incomplete: %w", w.loss))
}

func mayBeAboutALink(trap wire.TrapNumber) bool {
	return trap == wire.AnyTrap || trap == wire.TrapGIDUp || trap == wire.TrapGIDDown ||
		trap >= wire.TrapLinkState && trap <= wire.TrapFlowControlWatchdog
}

type watcher struct {
	app    *cli.App
	source *sa.Watch
	nodes  *nodeTable
	links  *linkTable
	loss   error // the latest
}

// An arrival is a result of [sa.Watch.Next].
type arrival struct {
	sa.Event
	err error
	at  time.Time
}

// receive runs beside the printing, so that the wait for one slow switch does not shift the times of later notices.
func (w *watcher) receive(ctx context.Context, arrivals chan<- arrival) {
	defer close(arrivals)
	for ctx.Err() == nil {
		next, err := w.source.Next(ctx)
		select {
		case arrivals <- arrival{next, err, time.Now()}:
		case <-ctx.Done():
		}
	}
}

// events yields the events of count notices, or with 0 of any number, and ends without an error at Ctrl-C.
func (w *watcher) events(ctx context.Context, count uint) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		arrivals, seen := make(chan arrival, maxUndescribed), uint(0)
		go w.receive(ctx, arrivals)
		for next := range arrivals {
			switch {
			case errors.Is(next.err, sa.ErrNoticesLost):
				w.loss = next.err
				w.app.Notef("%s: %v", next.at.Format(milliseconds), next.err)
			case next.err != nil:
				if ctx.Err() == nil {
					yield(event{}, next.err)
				}
				return
			default:
				for _, e := range w.describe(ctx, next) {
					if !yield(e, nil) {
						return
					}
				}
				if seen++; seen == count {
					return
				}
			}
		}
	}
}

// describe returns one event, or one for each port of a link-state trap.
func (w *watcher) describe(ctx context.Context, next arrival) []event {
	notice := next.Notice
	e := event{inferred: next.Inferred, arrived: next.at, trap: notice.Trap, encoded: make([]byte, notice.Size()), lid: notice.IssuerLID}
	notice.Put(e.encoded)
	switch details := notice.Details().(type) {
	case *wire.GIDDetails:
		e.lid, e.gid = 0, details.GID
	case *wire.LinkStateDetails:
		e.lid = details.LID
	case *wire.PortErrorDetails:
		e.lid, e.port = details.LID, details.Port
	}
	if notice.Trap == wire.TrapGIDUp {
		// The port may be new, or have a new name or LID. If the SA cannot say, what was known stands.
		if r, err := sa.Get(ctx, w.nodes.client, wire.Node.PortGUID.Is(e.gid.GUID())); err == nil && !w.nodes.has(&r) {
			w.nodes.add(&r)
		}
	}
	subject := w.nodes.portAt(e.lid, e.gid)
	if subject == nil || e.gid.IsMulticast() {
		return []event{e}
	}
	e.name, e.port = subject.Node.Name(), cmp.Or(e.port, subject.Number)
	e.peer = w.links.peer(subject.GUID, e.port)
	if notice.Trap != wire.TrapLinkState || !notice.IsGeneric || w.links.byGUID == nil {
		return []event{e}
	}
	changes, err := w.links.changed(ctx, subject.GUID, e.lid)
	if err != nil && ctx.Err() == nil {
		w.app.Notef("cannot tell which port of %v changed: %v", subject.Node, err)
	}
	if len(changes) == 0 {
		return []event{e}
	}
	events := make([]event, len(changes))
	for i, change := range changes {
		e.port, e.state, e.peer = change.port, change.state, w.links.peer(subject.GUID, change.port)
		events[i] = e
	}
	return events
}

func eventLayout() output.Layout[event] {
	layout := output.Layout[event]{Live: true, Columns: []output.Column[event]{
		output.Text("time", func(e event) string { return e.arrived.Format(milliseconds) }),
		output.Text("event", func(e event) string { return eventNames[e.trap] }),
		optionalNumber("lid", func(e event) uint64 { return uint64(e.lid) }),
		optionalNumber("port", func(e event) uint64 { return uint64(e.port) }),
		output.Text("gid", func(e event) string {
			if e.gid.IsZero() {
				return ""
			}
			return e.gid.String()
		}),
		output.Text("name", func(e event) string { return e.name }),
	}}
	for _, c := range output.Fields(new(wire.Notice).Fields(), false) {
		layout.Columns = append(layout.Columns, output.Column[event]{
			Name: c.Name, Kind: c.Kind, Append: func(dst []byte, e event) []byte { return c.Append(dst, e.encoded) },
		})
	}
	layout.Columns = append(layout.Columns,
		output.Bool("inferred", func(e event) bool { return e.inferred }),
		output.Text("state", func(e event) string {
			if e.state == 0 {
				return ""
			}
			return e.state.String()
		}),
		output.Text("peer_name", func(e event) string { return nameOf(e.peer) }),
		optionalNumber("peer_port", func(e event) uint64 {
			if e.peer == nil {
				return 0
			}
			return uint64(e.peer.Number)
		}),
	)
	layout.Brief = layout.Pick("time", "trap", "event", "lid", "port", "gid", "name", "inferred", "state", "peer_name", "peer_port")
	return layout
}

// optionalNumber returns a column that has no value where that is zero.
func optionalNumber(name string, value func(event) uint64) output.Column[event] {
	return output.Column[event]{Name: name, Kind: output.KindLiteral, Append: func(dst []byte, e event) []byte {
		if value(e) == 0 {
			return dst
		}
		return strconv.AppendUint(dst, value(e), 10)
	}}
}

// has reports whether the table already says what r does of a port's name and LID.
func (t *nodeTable) has(r *wire.NodeRecord) bool {
	p := t.byGUID[r.PortGUID]
	return p != nil && t.byLID[r.LID] == p && p.Node.Description == r.Description.String()
}
