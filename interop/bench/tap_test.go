//go:build interop && linux

package bench

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
)

// A tap sees the packets that ibsim receives, whoever sends them.
type tap struct{ file string }

// A tappedSMP is a request as ibsim received it.
type tappedSMP struct {
	mad.Header
	time time.Time
	data []byte
	// exits has the ports of a directed route.
	exits []uint8
}

func startTappedIbsim(b *testing.B, net string) (*lab.Subnet, tap) {
	dir := b.TempDir()
	library, t := filepath.Join(dir, "tap.so"), tap{filepath.Join(dir, "packets")}
	lab.Need(b, "gcc")
	if result := lab.Run(b, lab.Command(b, "gcc", "-O2", "-shared", "-fPIC", "-o", library, lab.File(b, "tap_preload.c"))); result.ExitCode != 0 {
		b.Fatal(result.Stderr)
	}
	b.Setenv("TAP_FILE", t.file)
	b.Setenv("LD_PRELOAD", library)
	defer b.Setenv("LD_PRELOAD", "") // only ibsim is tapped
	return lab.StartIbsim(b, net), t
}

func (t tap) clear(b *testing.B) { check(b, os.Truncate(t.file, 0)) }

// awaitSilence returns once no packet has come for a second. It reads none, so that it takes no CPU from the sender.
func (t tap) awaitSilence(b *testing.B) {
	for last := int64(-1); ; time.Sleep(time.Second) {
		info, err := os.Stat(t.file)
		if check(b, err); info.Size() == last {
			return
		}
		last = info.Size()
	}
}

// smps returns the Gets and Sets of the subnet management classes since the tap was cleared.
func (t tap) smps(b *testing.B) (smps []tappedSMP) {
	const timeSize, dataAt, pathAt = 8, 64, 128
	records, err := os.ReadFile(t.file)
	check(b, err)
	for record := range slices.Chunk(records, timeSize+mad.Size) {
		packet := record[timeSize:]
		h, err := mad.ParseHeader(packet)
		check(b, err)
		if (h.Class == mad.ClassSubnDirected || h.Class == mad.ClassSubnLID) && (h.Method == mad.Get || h.Method == mad.Set) {
			smps = append(smps, tappedSMP{
				Header: h, time: time.Unix(0, int64(binary.NativeEndian.Uint64(record))),
				data: packet[dataAt:pathAt], exits: packet[pathAt+1:][:uint8(h.ClassSpecific)],
			})
		}
	}
	return smps
}
