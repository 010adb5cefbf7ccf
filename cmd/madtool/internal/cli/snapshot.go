package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
)

// Snapshot is how a command gets its fabric: from the file of --from, or else by reading the
// target as config says, with a progress bar. The options fill in the names, keys and window.
// NODES go in config.Around, and cut a file down to what a live run would read.
//
// Stderr is told a file's age, which of config.Parts it lacks, and what is simulated.
// The gaps are the caller's to report. An error may come with what was read until then.
func (a *App) Snapshot(ctx context.Context, config collect.Config) (s *snapshot.Snapshot, err error) {
	opened := false
	targetErr := a.WithTarget(ctx, func(t *Target) error {
		opened = true
		s, err = a.SnapshotOf(ctx, t, config)
		return nil
	})
	if !opened {
		return nil, targetErr
	}
	// A failure to close, as of --pcap's file, must not cost the user what was read.
	a.closeErr = errors.Join(a.closeErr, targetErr)
	return s, err
}

// SnapshotOf is [App.Snapshot] for a command that has further use for its target.
func (a *App) SnapshotOf(ctx context.Context, t *Target, config collect.Config) (*snapshot.Snapshot, error) {
	if t.Saved != nil {
		a.noteLacking(t.Saved, config)
		return collect.Cut(t.Saved, config)
	}
	bar := a.StartProgress("MADs")
	defer bar.Stop()
	config.Progress = bar.Set
	config.OnSweep = func(cause error) { a.Notef("sweeping the whole fabric: %v", cause) }
	s, err := a.Collect(ctx, t, config)
	if s == nil {
		return nil, err
	}
	if s.Source == snapshot.FromSA {
		a.Notef("this port has no QP0, so the topology is what the SA knows")
	}
	a.NoteSimulated(config.Parts)
	return s, err
}

// Collect reads a live target with the names, keys and window of the options, and prints nothing.
func (a *App) Collect(ctx context.Context, t *Target, config collect.Config) (*snapshot.Snapshot, error) {
	o := &a.Options
	config.Names, config.MKey, config.SMKey, config.Window = t.Names, o.MKey, o.SMKey, o.Window
	s, err := collect.Fabric(ctx, t.Service, config)
	if s != nil {
		s.Simulated = o.Simulated()
	}
	return s, err
}

// NoteSimulated is for a command that shows parts. If they are routes or counters that
// --sim made up for a file, which could pass for those of the real fabric, it says so once.
func (a *App) NoteSimulated(parts snapshot.Parts) {
	subnet, invented := a.Options.Sim, PartNames(parts&(snapshot.Forwarding|snapshot.Counters))
	if subnet == "" || subnet == demoSubnet || strings.HasPrefix(subnet, fatTreePrefix) || invented == "" || a.notedSimulated {
		return
	}
	a.notedSimulated = true
	a.Notef("the %s are simulated; for those that the fabric had, use --from with a file that \"madtool snapshot\" saved", invented)
}

// PartNames lists parts as a sentence does.
func PartNames(parts snapshot.Parts) string {
	var names []string
	for _, part := range []struct {
		snapshot.Parts
		name string
	}{
		{snapshot.Managers, "subnet managers"},
		{snapshot.Forwarding, "routes"},
		{snapshot.Counters, "counters"},
		{snapshot.Errors, "error counters"},
		{snapshot.Traffic, "traffic counters"},
		{snapshot.Details, "details of the counters"},
		{snapshot.PKeys, "P_Key tables"},
		{snapshot.Registers, "vendor's registers"},
	} {
		if parts.Has(part.Parts) {
			names, parts = append(names, part.name), parts&^part.Parts
		}
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
