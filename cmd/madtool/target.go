package main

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

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/umad"
	"github.com/madstack/madstack/umad/ibsim"
)

const simulatorHint = "To try madtool without hardware, add --sim demo."

// A target is the open port through which a command reaches its subnet.
type target struct {
	service *mad.Service
	names   fabric.NameMap
	closers []io.Closer // in the order of opening
}

// withTarget opens the target that the options name, calls use, and closes the
// target. A MAD that use did not release is an error.
func (a *app) withTarget(ctx context.Context, use func(*target) error) error {
	var t target
	err := a.open(ctx, &t)
	if err == nil {
		err = use(&t)
	}
	closeErr := t.close()
	if closeErr != nil && errors.Is(err, errClosedPipe) {
		return closeErr
	}
	return errors.Join(err, closeErr)
}

func (a *app) open(ctx context.Context, t *target) (err error) {
	if t.names, err = a.readNameMap(); err != nil {
		return err
	}
	if a.ownsProcess && a.options.sim == "" && os.Getenv("GOMAXPROCS") == "" {
		// One port is one stream of packets. A second thread would cost more in wake-ups than it could take on.
		runtime.GOMAXPROCS(1)
	}
	transport, err := a.dial(ctx, t)
	if err != nil {
		return err
	}
	if a.options.faults != nil {
		transport = fault.Wrap(transport, *a.options.faults)
	}
	for _, wrap := range a.wrappers {
		transport = wrap(transport)
	}
	if transport, err = a.record(ctx, t, transport); err != nil {
		return err
	}
	config := a.options.serviceConfig()
	// A handler's panic must be seen. Its other failures are a peer's to cause, and would flood stderr.
	config.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	t.service = mad.NewService(transport, config)
	t.closers = append(t.closers, t.service)
	return nil
}

func (a *app) dial(ctx context.Context, t *target) (mad.Transport, error) {
	o := &a.options
	switch {
	case o.sim != "":
		subnet, err := a.startSim(ctx, t.names, !o.managing)
		if err != nil {
			return nil, err
		}
		t.closers = append(t.closers, simulation{subnet, a})
		return subnet.Attach(o.host)
	case o.ibsim != "":
		return ibsim.Dial(ctx, ibsim.Config{Name: o.ibsim, Host: o.host})
	}
	if _, err := umad.Choose(o.local); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, simulatorHint)
	}
	return umad.Open(o.local)
}

func (t *target) close() (err error) {
	for _, c := range slices.Backward(t.closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}

// readNameMap does without the system's map if that is missing or broken, but not without one that was asked for.
func (a *app) readNameMap() (fabric.NameMap, error) {
	path := a.options.nameMap
	if path == "" {
		return nil, nil
	}
	names, err := fabric.ReadNameMapFile(path, a.fileWarnings())
	switch {
	case err == nil:
		return names, nil
	case path != defaultNameMap:
		return nil, fmt.Errorf("--node-name-map: %w", err)
	case !errors.Is(err, fs.ErrNotExist):
		a.notef("ignoring the node name map: %v", err)
	}
	return nil, nil
}
