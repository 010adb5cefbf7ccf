package monitor

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/filelock"
)

// The reasons for which a state directory is refused.
var (
	ErrInUse = errors.New("another madtool is using it")
	ErrNewer = errors.New("it needs a newer madtool")
)

// The files of a state directory, which docs/state-directory.md describes.
const (
	lockFile     = "monitor.lock"
	versionFile  = "monitor.version"
	baselineFile = "baseline.snap"
	lastFile     = "last.snap"
	timelineFile = "timeline.jsonl"
	damaged      = ".damaged" // ends the name of a snapshot that was set aside

	version = 1
)

// A stateDir keeps a memory on disk. Each file is replaced whole, so a crash or a full disk leaves the one before.
type stateDir struct {
	config Config
	lock   *os.File
	// saved is what the files hold.
	saved      memory
	hasVersion bool
	// baseline is the file as it was last read or written, or nil. It shows when the operator has changed it.
	baseline fs.FileInfo
}

func (d *stateDir) path(name string) string { return filepath.Join(d.config.StateDir, name) }

// openStateDir locks the directory, and reads it into m.
func openStateDir(config Config, m *memory) (d *stateDir, err error) {
	d = &stateDir{config: config}
	if d.lock, err = filelock.Lock(d.path(lockFile)); errors.Is(err, filelock.ErrLocked) {
		return nil, fmt.Errorf("%w: give each its own", ErrInUse)
	} else if err != nil {
		return nil, err
	}
	if err := d.load(m); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	return d, nil
}

func (d *stateDir) load(m *memory) (err error) {
	if err := d.readVersion(); err != nil {
		return err
	}
	if err := d.removeUnfinished(); err != nil {
		return err
	}
	if err := d.readTimeline(m); err != nil {
		return err
	}
	if m.known, err = d.readSnapshot(lastFile, m); err != nil {
		return err
	}
	return d.readBaseline(m)
}

func (d *stateDir) readVersion() error {
	data, err := os.ReadFile(d.path(versionFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A file with no number is torn. The others have their own checks.
	found, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	if found > version {
		return fmt.Errorf("%w: it has version %d, and this one reads version %d", ErrNewer, found, version)
	}
	d.hasVersion = found == version
	return nil
}

// removeUnfinished removes what a crash left of files that were being written.
func (d *stateDir) removeUnfinished() error {
	entries, err := os.ReadDir(d.config.StateDir)
	for _, entry := range entries {
		name, hidden := strings.CutPrefix(strings.TrimRight(entry.Name(), "0123456789"), ".")
		if hidden && name != entry.Name()[1:] && slices.Contains([]string{versionFile, baselineFile, lastFile, timelineFile}, name) {
			err = errors.Join(err, os.Remove(d.path(entry.Name())))
		}
	}
	return err
}

// readTimeline takes the lines that make sense.
func (d *stateDir) readTimeline(m *memory) error {
	f, err := os.Open(d.path(timelineFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	lines, bad := bufio.NewScanner(f), 0
	for lines.Scan() {
		var e Event
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.Time.IsZero() || e.Kind == "" {
			bad++
		} else if m.timeline = append(m.timeline, e.bounded()); len(m.timeline) > 2*maxEvents {
			m.timeline = m.timeline.trim()
		}
	}
	m.timeline = m.timeline.trim()
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		d.reportDamage(m, timelineFile+" has a line that is too long: it and the rest are left out")
	case err != nil:
		return err
	case bad > 0:
		d.reportDamage(m, fmt.Sprintf("%s is damaged: lines left out: %d", timelineFile, bad))
	}
	return nil
}

// readSnapshot returns nil for a file that is missing, or that is damaged and has been set aside.
func (d *stateDir) readSnapshot(name string, m *memory) (*snapshot.Snapshot, error) {
	s, err := snapshot.ReadFile(d.path(name))
	if err == nil && s.Around != nil {
		err = fmt.Errorf("%s: %w of the whole fabric", d.path(name), snapshot.ErrNotSnapshot)
	}
	switch {
	case err == nil:
		s.SetNames(d.config.Names)
		return cablingOf(s), nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, snapshot.ErrNotSnapshot), errors.Is(err, snapshot.ErrTruncated), errors.Is(err, snapshot.ErrCorrupt):
		d.reportDamage(m, fmt.Sprintf("%v; it is set aside as %s", err, name+damaged))
		return nil, os.Rename(d.path(name), d.path(name+damaged))
	}
	return nil, err
}

func (d *stateDir) reportDamage(m *memory, detail string) {
	m.timeline = m.timeline.add(Event{Time: time.Now(), Kind: DamagedFile, Severity: analysis.Warning, Detail: detail})
	d.config.Logger.Warn("the state directory has a damaged file", "error", detail)
}

// readBaseline takes the file's baseline, or none if there is no file.
// For a damaged file it keeps the one that it has, or else takes the last sweep.
func (d *stateDir) readBaseline(m *memory) error {
	info, _ := os.Stat(d.path(baselineFile)) // reading it gives the same error
	s, err := d.readSnapshot(baselineFile, m)
	if err != nil {
		return err
	}
	switch d.saved.baseline = s; {
	case s != nil || info == nil:
		m.baseline, d.baseline = s, info
	case m.baseline == nil && m.known != nil:
		m.baseline, d.baseline = cablingOf(m.known), nil
	default:
		d.baseline = nil
	}
	return nil
}

// noticeBaseline lets the operator accept the fabric as it is, by removing or replacing the baseline's file.
func (d *stateDir) noticeBaseline(m *memory, now time.Time) {
	info, err := os.Stat(d.path(baselineFile))
	detail := baselineFile + " was replaced"
	switch {
	case err == nil && d.baseline != nil && os.SameFile(info, d.baseline) && info.ModTime().Equal(d.baseline.ModTime()):
		return
	case err == nil:
	case d.baseline != nil && errors.Is(err, fs.ErrNotExist) && d.exists(lockFile): // and not a lost mount
		detail = baselineFile + " was removed, so the fabric is accepted as it is"
	default:
		return
	}
	before := m.baseline
	if err := d.readBaseline(m); err != nil {
		d.baseline = info // so that it is said once
		d.reportDamage(m, fmt.Sprintf("%v; the baseline stays as it was", err))
	} else if m.baseline != before {
		m.timeline = m.timeline.add(Event{Time: now, Kind: NewBaseline, Severity: analysis.Note, Detail: detail})
	}
}

func (d *stateDir) exists(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

// unexamined says what a damaged baseline has cost, until the operator removes it.
func (d *stateDir) unexamined() []string {
	if !d.exists(baselineFile + damaged) {
		return nil
	}
	return []string{fmt.Sprintf("cables that only a damaged baseline had: remove %s once that is dealt with", d.path(baselineFile+damaged))}
}

// save writes what differs from the files.
func (d *stateDir) save(m *memory) error {
	if !d.hasVersion {
		if err := d.write(versionFile, fmt.Appendln(nil, version)); err != nil {
			return err
		}
		d.hasVersion = true
	}
	return errors.Join(d.saveBaseline(m), d.saveChanges(m))
}

func (d *stateDir) saveBaseline(m *memory) (err error) {
	if m.baseline == nil || m.baseline == d.saved.baseline {
		return nil
	}
	if err := snapshot.WriteFile(d.path(baselineFile), m.baseline); err != nil {
		return err
	}
	d.saved.baseline = m.baseline
	d.baseline, err = os.Stat(d.path(baselineFile))
	return err
}

// saveChanges writes the timeline first. After a crash between the two, a change is told twice, and not lost.
func (d *stateDir) saveChanges(m *memory) error {
	if !slices.Equal(m.timeline, d.saved.timeline) {
		var lines bytes.Buffer
		encoder := json.NewEncoder(&lines)
		for _, e := range m.timeline {
			if err := encoder.Encode(e); err != nil {
				return err
			}
		}
		if err := d.write(timelineFile, lines.Bytes()); err != nil {
			return err
		}
		d.saved.timeline = m.timeline
	}
	if m.changes != d.saved.changes {
		if err := snapshot.WriteFile(d.path(lastFile), cablingOf(m.known)); err != nil {
			return err
		}
		d.saved.changes = m.changes
	}
	return nil
}

func (d *stateDir) write(name string, data []byte) error {
	return renameio.WriteFile(d.path(name), data, 0o644, renameio.WithTempDir(d.config.StateDir))
}
