package fabric

import (
	"bufio"
	"errors"
	"io/fs"
	"os"

	"github.com/madstack/madstack/fabric/snapshot"
)

// Load reads a snapshot or a topology file, whichever is at path. It reads the file once,
// so that may be a pipe. The options apply to a topology file, as in [ReadFile].
//
// If path cannot be opened, the error is that of [os.Open]. Any other is a [*ParseError].
func Load(path string, options ...ReadOption) (*snapshot.Snapshot, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buffer := bufio.NewReader(f)
	s, err := snapshot.Read(buffer)
	if err == nil {
		return s, nil
	}
	if !errors.Is(err, snapshot.ErrNotSnapshot) {
		return nil, &ParseError{File: path, Err: err}
	}
	in := newReading(path, options)
	in.mayInclude = true
	t, err := readTopology(bufferedFile{f, buffer}, in)
	if err != nil {
		return nil, err
	}
	return t.Snapshot(), nil
}

// A bufferedFile keeps its Stat, by which a file that is too large is refused unread.
type bufferedFile struct {
	fs.File
	buffer *bufio.Reader
}

func (f bufferedFile) Read(p []byte) (int, error) { return f.buffer.Read(p) }
