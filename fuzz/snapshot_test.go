package fuzz

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
)

// FuzzSnapshot reads the input as a file, and as the records inside one, which the checksum would otherwise shield.
func FuzzSnapshot(f *testing.F) {
	const headSize = 14
	seed, err := os.ReadFile("../fabric/snapshot/testdata/version1.snap")
	if err != nil {
		f.Fatal(err)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(seed[headSize:]))
	if err != nil {
		f.Fatal(err)
	}
	records, err := io.ReadAll(unpacked)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add(records)
	packer, _ := gzip.NewWriterLevel(nil, gzip.NoCompression) // the level is valid
	f.Fuzz(func(t *testing.T, input []byte) {
		if s, err := snapshot.Read(bytes.NewReader(input)); err == nil {
			useSnapshot(t, s)
		}
		file := bytes.NewBuffer(slices.Clone(seed[:headSize]))
		packer.Reset(file)
		if _, err := packer.Write(input); errors.Join(err, packer.Close()) != nil {
			t.Fatal("cannot pack the input")
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s, err := snapshot.Read(file)
		runtime.ReadMemStats(&after)
		// The dearest bytes are the two of an empty reading of the counters.
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20+256*uint64(len(input)) {
			t.Fatalf("reading %d bytes allocated %d", len(input), used)
		}
		switch {
		case err == nil:
			useSnapshot(t, s)
		case errors.Is(err, snapshot.ErrCorrupt), errors.Is(err, snapshot.ErrTruncated), errors.Is(err, snapshot.ErrTooLarge):
			checkInert(t, err)
		default:
			t.Fatalf("the error %q has no known cause", err)
		}
	})
}

// useSnapshot checks that what was read can be saved again, judged and simulated.
func useSnapshot(t *testing.T, s *snapshot.Snapshot) {
	var file bytes.Buffer
	if err := snapshot.Write(&file, s); err != nil {
		t.Fatal(err)
	}
	if _, err := snapshot.Read(&file); err != nil {
		t.Fatal(err)
	}
	if _, err := fabric.FromSnapshot(s); err != nil {
		t.Fatal(err)
	}
	analysis.Check(s, analysis.Config{})
	hardware, err := sim.NewFromSnapshot(s, sim.Config{})
	if err != nil {
		t.Fatal(err)
	}
	if err := hardware.Close(); err != nil {
		t.Fatal(err)
	}
}
