package snapshot

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/madstack/madstack/internal/textfile"
)

// The reasons for which a file is refused.
var (
	ErrNotSnapshot = errors.New("not a snapshot")
	ErrTruncated   = errors.New("the snapshot is cut short")
	ErrCorrupt     = errors.New("the snapshot is corrupt")
	ErrNewer       = errors.New("the snapshot needs a newer madtool")
	// ErrTooLarge is the same error as fabric.ErrTooLarge.
	ErrTooLarge = textfile.ErrTooLarge
)

const (
	// As in PNG's signature, the bytes around the name do not survive a transfer as text.
	signature     = "\x89" + signatureName + "\r\n\x1a\n"
	signatureName = "MADSNAP"
	version       = 1
)

// Write writes s in the format that docs/snapshots.md describes, without any M_Key or
// SM_Key. It fails for a snapshot that [Read] would refuse.
func Write(w io.Writer, s *Snapshot) error {
	if err := s.validate(); err != nil {
		return fmt.Errorf("cannot save the snapshot: %w", err)
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	if _, err := buffered.Write(binary.BigEndian.AppendUint16([]byte(signature), version)); err != nil {
		return err
	}
	packed := gzip.NewWriter(buffered)
	if err := encode(packed, s); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// WriteFile is [Write] to the file at path, which is replaced whole or not at all, and keeps
// its permissions. A symbolic link is followed. A pipe or a device, such as /dev/stdout, is written to.
func WriteFile(path string, s *Snapshot) error {
	if isStream(path) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(Write(f, s), f.Close())
	}
	if err := replaceFile(path, s); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// isStream reports whether path is anything but a file's own name.
func isStream(path string) bool {
	info, err := os.Stat(path)
	// /dev/stdout passes for a regular file when the shell has redirected it to one.
	return err == nil && (!info.Mode().IsRegular() || slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, filepath.Dir(path)))
}

func replaceFile(path string, s *Snapshot) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// Made in its own directory, the file inherits that directory's group and ACL.
	f, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	if err := Write(f, s); err != nil {
		return errors.Join(err, f.Cleanup())
	}
	return errors.Join(f.CloseAtomicallyReplace(), f.Cleanup())
}

// ReadFile is [Read] for the file at path.
func ReadFile(path string) (*Snapshot, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	s, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Read reads what [Write] wrote. What a later release has added to the format is skipped.
//
// Unless r fails, an error wraps [ErrNotSnapshot], [ErrTruncated], [ErrCorrupt], [ErrNewer]
// or [ErrTooLarge]. If r is a [*bufio.Reader], ErrNotSnapshot leaves it unread.
func Read(r io.Reader) (*Snapshot, error) {
	in, ok := r.(*bufio.Reader)
	if !ok {
		in = bufio.NewReader(r)
	}
	if err := readSignature(in); err != nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(in)
	if err != nil {
		return nil, explain(err)
	}
	unpacked.Multistream(false)
	s, err := decode(unpacked, maxUnpacked)
	if err != nil {
		return nil, explain(err)
	}
	switch _, err := in.ReadByte(); {
	case err == nil:
		return nil, fmt.Errorf("%w: more data follows its end", ErrCorrupt)
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return s, nil
}

// readSignature consumes the signature and the version, if they are right.
func readSignature(in *bufio.Reader) error {
	const size = len(signature) + 2
	head, err := in.Peek(size)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(head) == 0:
		return fmt.Errorf("%w: the file is empty", ErrNotSnapshot)
	case len(head) < size && bytes.HasPrefix([]byte(signature), head[:min(len(head), len(signature))]):
		return explain(io.ErrUnexpectedEOF)
	case !bytes.HasPrefix(head, []byte(signature)) && isMangled(head):
		return fmt.Errorf("%w: it was copied or saved as text; send it again as a binary file", ErrCorrupt)
	case !bytes.HasPrefix(head, []byte(signature)):
		return ErrNotSnapshot
	}
	switch found := binary.BigEndian.Uint16(head[len(signature):]); {
	case found > version:
		return fmt.Errorf("%w: it has version %d, and this one reads version %d", ErrNewer, found, version)
	case found < version:
		return fmt.Errorf("%w: it has version %d", ErrCorrupt, found)
	}
	_, err = in.Discard(size)
	return err
}

// isMangled reports whether head is the signature after a change of line endings or of encoding.
func isMangled(head []byte) bool {
	head = bytes.ReplaceAll(head, []byte{0}, nil) // as UTF-16 adds
	// Fourteen bytes of UTF-16 hold only the start of the name.
	before, _, found := bytes.Cut(head, []byte(signatureName[:5]))
	return found && len(before) <= len("\ufeff\ufffd") && !bytes.ContainsAny(before, "# \"")
}

// explain turns the errors of unpacking into this package's.
func explain(err error) error {
	_, badStream := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: copy it again, and check that the disk has room", ErrTruncated)
	case badStream, errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum):
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return err
}
