package umad

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
)

type pkeyCounter struct {
	fs.FS
	reads int
}

func (c *pkeyCounter) Open(name string) (fs.File, error) {
	if strings.Contains(name, "/pkeys/") {
		c.reads++
	}
	return c.FS.Open(name)
}

func TestFewPKeysAreReadAndChangesStillShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine().add("a", 1, nil)
		set := func(index int, key mad.PKey) {
			m.set(fmt.Sprint("infiniband/a/ports/1/pkeys/", index), fmt.Sprintf("0x%04x", uint16(key)))
		}
		for i := 1; i < 128; i++ {
			set(i, 0)
		}
		counter := &pkeyCounter{FS: m.class}
		m.class = counter
		transport := &Transport{host: &m.host, local: LocalPort{Device: "a", Number: 1}}
		read := func() []mad.PKey {
			port, err := transport.Port(t.Context())
			if err != nil || len(port.PKeys) != 128 {
				t.Fatalf("%d P_Keys: %v", len(port.PKeys), err)
			}
			return port.PKeys
		}
		read()[0] = 1 // the caller's own copy
		counter.reads = 0
		if key := read()[0]; key != mad.DefaultPKey || counter.reads != 2 {
			t.Errorf("got %#x after %d reads, want 0xffff after 2", key, counter.reads)
		}
		for _, change := range []struct {
			index int
			key   mad.PKey
			after time.Duration
		}{{1, 0x8001, 0}, {0, 0x7fff, 0}, {2, 0x8002, 0}, {1, 0, 0}, {1, 0x8003, 0}, {100, 0x8004, pkeyMaxAge}, {100, 0, 0}} {
			set(change.index, change.key)
			time.Sleep(change.after)
			if key := read()[change.index]; key != change.key {
				t.Errorf("%+v: got %#x", change, key)
			}
		}
	})
}
