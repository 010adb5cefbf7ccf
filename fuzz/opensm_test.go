package fuzz

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func addOpenSMSample(f *testing.F, name string) {
	f.Helper()
	text, err := os.ReadFile("../fabric/sm/opensm/testdata/" + name)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
}

// accepted checks what a reader said, and reports whether it took the file.
func accepted(t *testing.T, warnings []error, err error) bool {
	for _, warning := range warnings {
		checkInert(t, warning)
	}
	if err != nil {
		checkInert(t, err)
	}
	return err == nil
}

// FuzzPartitions reads the input as partitions.conf. A port must be in the default partition, and in none twice.
func FuzzPartitions(f *testing.F) {
	addOpenSMSample(f, "partitions.conf")
	port := &snapshot.Port{GUID: 0x100003, Node: &snapshot.Node{Info: wire.NodeInfo{NodeType: wire.NodeCA}}}
	f.Fuzz(func(t *testing.T, input []byte) {
		p, warnings, err := opensm.ReadPartitions(bytes.NewReader(input), "input")
		if !accepted(t, warnings, err) {
			return
		}
		keys, seen := p.PKeys(port, true), map[mad.PKey]bool{0: true}
		for _, key := range keys {
			if seen[key.Partition()] || !slices.Contains(keys, mad.DefaultPKey) {
				t.Fatalf("the manager's port has %v", keys)
			}
			seen[key.Partition()] = true
		}
		mgids := map[mad.GID]bool{}
		for _, g := range p.Groups() {
			if mgids[g.MGID] || !g.MGID.IsMulticast() || g.MGID[1]&0xf != g.Scope || g.MTU.Bytes() == 0 || g.Rate.Mbps() == 0 || !g.PKey.IsFull() {
				t.Fatalf("bad group %+v", g)
			}
			mgids[g.MGID] = true
		}
	})
}

// FuzzOpenSMOptions reads the input as opensm.conf. What it accepts must be able to start a manager.
func FuzzOpenSMOptions(f *testing.F) {
	addOpenSMSample(f, "opensm.conf")
	f.Add([]byte("sm_priority 15\nrouting_engine 'ftree,nue,no_fallback'\nsminfo_polling_timeout 0x7fffffff\npolling_retry_number 1000\nqos TRUE"))
	f.Fuzz(func(t *testing.T, input []byte) {
		o, warnings, err := opensm.ReadOptions(bytes.NewReader(input), "input")
		c := o.Config
		if accepted(t, warnings, err) && (c.Priority > sm.MaxPriority || c.TakeoverAfter < 0 || c.SweepInterval < -1 || c.Window < 0 || o.Timeout < 0 || o.Tries < 0) {
			t.Fatalf("got %+v", o)
		}
	})
}

// FuzzGUID2LID reads the input as guid2lid. No two ports may get one LID.
func FuzzGUID2LID(f *testing.F) {
	addOpenSMSample(f, "guid2lid")
	f.Fuzz(func(t *testing.T, input []byte) {
		lids, warnings, err := opensm.ReadLIDs(bytes.NewReader(input), "input")
		accepted(t, warnings, err) // the LIDs before an error are used too
		taken := map[mad.LID]bool{0: true}
		for guid, own := range lids {
			for lid := own.Base; lid < own.Base+1<<own.LMC; lid++ {
				if taken[lid] || lid > mad.MaxUnicastLID {
					t.Fatalf("%v has %+v", guid, own)
				}
				taken[lid] = true
			}
		}
	})
}
