package cli

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWidenPipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = r.Close(), w.Close() }()
	capacity := func() int {
		size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
		if err != nil {
			t.Fatal(err)
		}
		return size
	}
	before := capacity()
	WidenPipe(w)
	if after := capacity(); before < 1<<20 && after <= before {
		t.Errorf("the pipe held %d bytes, and now holds %d", before, after)
	}
}
