package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/replay"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/umad"
	"github.com/madstack/madstack/umad/ibsim"
)

// SimulatorHint follows an error about hardware.
const SimulatorHint = "To try madtool without hardware, add --sim demo."

// A Target is the open port through which a command reaches its subnet.
type Target struct {
	Service *mad.Service
	Names   fabric.NameMap
	// Saved is the file of --from, from which Service then answers. Otherwise it is nil.
	Saved   *snapshot.Snapshot
	replay  *replay.Transport
	closers []io.Closer // in the order of opening
}

// WithTarget opens the target that the options name, calls use, and closes the
// target. A MAD that use did not release is an error.
func (a *App) WithTarget(ctx context.Context, use func(*Target) error) error {
	var t Target
	err := a.open(ctx, &t)
	if err == nil {
		err = use(&t)
	}
	if err == nil && t.replay != nil && t.replay.Omission() != nil {
		err = WithStatus(ExitPartial, fmt.Errorf("the answer may be incomplete: %w", t.replay.Omission()))
	}
	closeErr := t.close()
	if closeErr != nil && errors.Is(err, ErrClosedPipe) {
		return closeErr
	}
	return errors.Join(err, closeErr)
}

func (a *App) open(ctx context.Context, t *Target) (err error) {
	if t.Names, err = a.ReadNameMap(); err != nil {
		return err
	}
	if a.Options.From != "" {
		return a.openSaved(ctx, t)
	}
	if a.ownsProcess && a.Options.Sim == "" && os.Getenv("GOMAXPROCS") == "" {
		// One port is one stream of packets. A second thread would cost more in wake-ups than it could take on.
		runtime.GOMAXPROCS(1)
	}
	transport, err := a.dial(ctx, t)
	if err != nil {
		return err
	}
	if a.Options.Faults != nil {
		transport = fault.Wrap(transport, *a.Options.Faults)
	}
	for _, wrap := range a.Wrappers {
		transport = wrap(transport)
	}
	if transport, err = a.record(ctx, t, transport); err != nil {
		return err
	}
	config := a.Options.serviceConfig()
	// A handler's panic must be seen. Its other failures are a peer's to cause, and would flood stderr.
	config.Logger = slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	t.Service = mad.NewService(transport, config)
	t.closers = append(t.closers, t.Service)
	return nil
}

func (a *App) dial(ctx context.Context, t *Target) (mad.Transport, error) {
	o := &a.Options
	switch {
	case o.Sim != "":
		subnet, err := a.StartSim(ctx, t.Names, !o.Managing)
		if err != nil {
			return nil, err
		}
		t.closers = append(t.closers, a.Closer(subnet))
		return subnet.Attach(o.host)
	case o.ibsim != "":
		return ibsim.Dial(ctx, ibsim.Config{Name: o.ibsim, Host: o.host})
	}
	if _, err := umad.Choose(o.Local); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, SimulatorHint)
	}
	return umad.Open(o.Local)
}

// SMPClient returns a client that sends the M_Key of the options.
func (a *App) SMPClient(t *Target) *qp0.Client {
	return qp0.NewClient(t.Service, qp0.Config{MKey: a.Options.MKey})
}

// RouteTo returns where to send the SMPs for an end port of t.Saved, or of a sweep of t.
func (t *Target) RouteTo(end *snapshot.Port) (qp0.Target, error) {
	if t.replay != nil {
		return t.replay.Target(end)
	}
	return end.Target(), nil
}

func (t *Target) close() (err error) {
	for _, c := range slices.Backward(t.closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}

// ReadNameMap does without the system's map if that is missing or broken, but not without one that was asked for.
func (a *App) ReadNameMap() (fabric.NameMap, error) {
	path := a.Options.NameMap
	if path == "" {
		return nil, nil
	}
	names, err := fabric.ReadNameMapFile(path, a.FileWarnings())
	switch {
	case err == nil:
		return names, nil
	case path != defaultNameMap:
		return nil, fmt.Errorf("--node-name-map: %w", err)
	case !errors.Is(err, fs.ErrNotExist):
		a.Notef("ignoring the node name map: %v", err)
	}
	return nil, nil
}

func completeDevice(*cobra.Command, []string, string) (devices []cobra.Completion, _ cobra.ShellCompDirective) {
	ports, _ := umad.Ports() // without them there is nothing to offer
	for i, p := range ports {
		if i == 0 || p.Device != ports[i-1].Device {
			devices = append(devices, p.Device)
		}
	}
	return devices, cobra.ShellCompDirectiveNoFileComp
}
