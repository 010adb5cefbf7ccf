package snapshot_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/madstack/madstack/fabric/snapshot"
)

func TestWriteFileReplacesWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "monday.snap"), filepath.Join(dir, "latest")
	must(0, os.WriteFile(path, []byte("old"), 0o600))
	must(0, os.Symlink("monday.snap", link))

	tooLarge := sample() // which fails only after part of it is written
	tooLarge.Nodes[1].Registers[0].Data = make([]byte, 64<<20)
	if err := snapshot.WriteFile(link, tooLarge); err == nil || string(must(os.ReadFile(path))) != "old" {
		t.Errorf("got %v, and the file changed or the write did not fail", err)
	}
	must(0, snapshot.WriteFile(link, sample()))
	wantSame(t, sample(), must(snapshot.ReadFile(path)))
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 || must(os.Lstat(link)).Mode()&fs.ModeSymlink == 0 {
		t.Errorf("the file's mode is %v, or the link is gone", mode)
	}
	if entries := must(os.ReadDir(dir)); len(entries) != 2 {
		t.Errorf("the directory holds %v", entries)
	}
}

func TestWriteFileWritesThroughADescriptor(t *testing.T) {
	redirected := must(os.Create(filepath.Join(t.TempDir(), "stdout")))
	defer redirected.Close()
	must(0, snapshot.WriteFile(fmt.Sprint("/dev/fd/", redirected.Fd()), sample()))
	want := written(t, sample())
	got := make([]byte, len(want))
	if _, err := redirected.ReadAt(got, 0); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the open file lacks the snapshot: %v", err)
	}

	r, w, err := os.Pipe()
	must(0, err)
	defer r.Close()
	must(0, snapshot.WriteFile(fmt.Sprint("/dev/fd/", w.Fd()), sample()))
	must(0, w.Close())
	wantSame(t, sample(), must(snapshot.Read(r)))
}
