package fuzz

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/internal/lftdump"
)

// FuzzTables reads the input as the forwarding tables of a ring, and holds their audit against each route.
func FuzzTables(f *testing.F) {
	samples := filepath.Join("..", "internal", "lftdump", "testdata")
	for _, name := range []string{"dump_fts-n.txt", "ibroute.txt", "opensm-lfts.dump"} {
		seed, err := os.ReadFile(filepath.Join(samples, name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	ring, err := fabric.ReadFile(filepath.Join(samples, "ring.topo"))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		s := ring.Snapshot()
		warnings, err := lftdump.Read(bytes.NewReader(input), "input", s)
		if err != nil {
			checkInert(t, err)
			return
		}
		for _, warning := range warnings {
			checkInert(t, errors.New(warning))
		}
		failed := 0
		for from := range s.EndPorts() {
			for to := range s.EndPorts() {
				if _, err := analysis.Follow(s, from, to.LID); err != nil && from != to {
					failed++
				}
			}
		}
		if audit := analysis.AuditRoutes(s, analysis.AuditConfig{Switches: true, Bandwidth: true}); audit.Unreachable+audit.Unread != failed {
			t.Fatalf("%d routes fail, but the audit has %d unreachable and %d unread", failed, audit.Unreachable, audit.Unread)
		}
	})
}
