package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/replay"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// RefuseFrom returns a usage error if the target is a file. The job, such as
// "sa join changes the SA", says why the command needs a fabric.
func (a *App) RefuseFrom(job string) error {
	if a.Options.From == "" {
		return nil
	}
	return Usagef("%s, and --from only reads a file; to try it on a simulation of that file, use --sim", job)
}

// openSaved makes the file of --from the target.
func (a *App) openSaved(ctx context.Context, t *Target) error {
	// Reading a pipe waits for its writer.
	s, err := Await(ctx, func() (*snapshot.Snapshot, error) { return fabric.Load(a.Options.From, a.FileWarnings()) })
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	s.SetNames(t.Names)
	if err := a.readTables(ctx, s); err != nil {
		return err
	}
	t.Saved, t.Names = s, fabric.NameMap{}
	for _, n := range s.Nodes {
		if n.MappedName != "" {
			t.Names[n.Info.NodeGUID] = n.MappedName
		}
	}
	a.Notef("%s %s", a.Options.From, provenance(s, time.Now()))
	if t.replay, err = replay.Open(s); err != nil {
		return err
	}
	// Nothing is lost on the way, but a large table takes time to build.
	t.Service = mad.NewService(t.replay, mad.Config{Timeout: time.Minute, Tries: 1})
	t.closers = append(t.closers, t.Service)
	return nil
}

// provenance ends a sentence about where a file's picture of the fabric comes from.
func provenance(s *snapshot.Snapshot, now time.Time) string {
	if s.Source == snapshot.FromFile {
		return "is a topology file: it has only the nodes and the cables that were up, and no date"
	}
	text := fmt.Sprintf("was saved at %s, %s", s.End.UTC().Format("2006-01-02 15:04:05 UTC"), age(now.Sub(s.End)))
	if s.Simulated {
		text += ", from a simulator"
	}
	if s.Source == snapshot.FromSA {
		text += ", as the SA knew the fabric"
	}
	if s.Around != nil {
		text += "; it holds only some hosts and what joins them"
	}
	return text
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < -time.Minute:
		return "which is ahead of this machine's clock"
	case d < 2*time.Minute:
		return "just now"
	case d < 2*time.Hour:
		return fmt.Sprintf("%d minutes ago", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d hours ago", d/time.Hour)
	}
	return fmt.Sprintf("%d days ago", d/day)
}

// noteLacking says what a live run would have read that the file does not hold.
func (a *App) noteLacking(s *snapshot.Snapshot, wanted collect.Config) {
	if lacking := wanted.Parts &^ s.Parts; lacking != 0 {
		a.Notef("%s lacks the %s", a.Options.From, PartNames(lacking))
	}
	if wanted.Interval == 0 || s.Parts&snapshot.Counters == 0 {
		return
	}
	for p := range s.Ports() {
		if p.Earlier != nil {
			a.Notef("the counters are compared over the interval that %s holds", a.Options.From)
			return
		}
	}
	a.Notef("%s holds one reading of the counters, so it has no interval; \"madtool diff\" compares two files", a.Options.From)
}

// beyondTopologyFiles names the fields of NodeInfo that a topology file does not give.
var beyondTopologyFiles = []string{"base_version", "class_version", "partition_cap", "revision"}

func (t *Target) isTopologyFile() bool { return t.Saved != nil && t.Saved.Source == snapshot.FromFile }

// KnownFields returns the fields of an attribute, less those that would show as 0 only because the target lacks them.
func (t *Target) KnownFields(attribute wire.Attribute) []wire.Field {
	if !t.isTopologyFile() {
		return attribute.Fields()
	}
	return slices.DeleteFunc(slices.Clone(attribute.Fields()), func(f wire.Field) bool { return slices.Contains(beyondTopologyFiles, f.Name) })
}

// NoteUnknownFields is for output whose fixed layout cannot keep to [Target.KnownFields].
func (a *App) NoteUnknownFields(t *Target) {
	if t.isTopologyFile() {
		a.Notef("the file lacks these, so a 0 for them means nothing: %s", strings.Join(beyondTopologyFiles, ", "))
	}
}

// CheckStateDir checks the value of a watching command's --state-dir, if that was given.
func (a *App) CheckStateDir(given bool, dir string) error {
	switch {
	case !given:
		return nil
	case dir == "":
		return Usagef("--state-dir is empty")
	}
	return a.RefuseFrom("--state-dir follows a fabric over time")
}
