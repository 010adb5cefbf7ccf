package opensm

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/internal/filelock"
	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad"
)

// ErrInUse means that another manager has the state directory.
var ErrInUse = errors.New("another subnet manager is using it")

// A StateDir keeps LIDs in the file guid2lid of a directory, such as OpenSM's /var/cache/opensm.
// It is an [sm.LIDPolicy] for one manager.
type StateDir struct {
	path string // of guid2lid
	lock *os.File
	lids map[mad.GUID]sm.LIDRange
}

// OpenStateDir makes dir if need be, reads its LIDs, and holds it until [StateDir.Close] or the end of the process.
// Of a damaged file it takes what it can, and keeps the original under a name that the last warning gives.
func OpenStateDir(dir string) (d *StateDir, warnings []error, err error) {
	d = &StateDir{path: filepath.Join(dir, "guid2lid")}
	if d.lock, err = lockDir(dir); err != nil {
		return nil, nil, fmt.Errorf("open the state directory %s: %w", dir, err)
	}
	if warnings, err = d.load(); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open the state directory %s: %w", dir, err), d.Close())
	}
	return d, warnings, nil
}

// lockDir keeps out the manager of another subnet, whose LIDs would replace ours.
// The lock has a file of its own, because guid2lid is a new file after each write.
func lockDir(dir string) (*os.File, error) {
	lock, err := filelock.Lock(filepath.Join(dir, "guid2lid.lock"))
	if errors.Is(err, filelock.ErrLocked) {
		return nil, fmt.Errorf("%w: give each its own", ErrInUse)
	}
	return lock, err
}

func (d *StateDir) load() (warnings []error, err error) {
	if target, err := filepath.EvalSymlinks(d.path); err == nil {
		d.path = target // a link stays a link
	}
	f, err := os.Open(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	d.lids, warnings, err = ReadLIDs(f, d.path)
	switch {
	case errors.Is(err, textfile.ErrNotText), errors.Is(err, ErrTooLarge):
		warnings = append(warnings, fmt.Errorf("%w; the rest is left out", err))
	case err == nil && len(warnings) == 0 && len(d.lids) == 0:
		return []error{located(d.path, 0, errors.New("it is empty: any LIDs that it held are lost"))}, nil
	case err != nil, len(warnings) == 0:
		return nil, err
	}
	// With a second link there is no moment without a guid2lid.
	kept := d.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000000Z")
	if err := os.Link(d.path, kept); err != nil {
		return nil, fmt.Errorf("%w; keep the damaged file: %w", warnings[0], err)
	}
	warnings = append(warnings, located(d.path, 0, fmt.Errorf("the LIDs of %d ports were read, and the damaged file is kept as %s", len(d.lids), kept)))
	return warnings, d.write(d.lids)
}

// Remembered returns the LIDs that were last assigned.
func (d *StateDir) Remembered() map[mad.GUID]sm.LIDRange { return maps.Clone(d.lids) }

// Assigned replaces the file, unless it has these LIDs. A reader, or a crash, finds the old one or the new one whole.
func (d *StateDir) Assigned(lids map[mad.GUID]sm.LIDRange) error {
	if maps.Equal(lids, d.lids) {
		return nil
	}
	return d.write(lids)
}

func (d *StateDir) write(lids map[mad.GUID]sm.LIDRange) error {
	if err := renameio.WriteFile(d.path, formatLIDs(lids), 0o644, renameio.WithTempDir(filepath.Dir(d.path))); err != nil {
		return fmt.Errorf("save the LIDs in %s: %w", d.path, err)
	}
	d.lids = lids
	return nil
}

// Close lets another manager have the directory. Close the manager first.
func (d *StateDir) Close() error { return d.lock.Close() }
