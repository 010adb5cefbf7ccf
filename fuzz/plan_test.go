package fuzz

import (
	"bytes"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim"
)

// FuzzPlan reads the input as a plan and as a topology, and compares the demo subnet with each.
func FuzzPlan(f *testing.F) {
	for _, seed := range []string{
		"switch,port,peer,peer_port,rate\nleaf01,1,gpu01:mlx5_0,1,4xNDR\nleaf01,2,gpu03,1,400G\nleaf01,3,,\nspine01,1,leaf01,33\n",
		"\ufeffsep=;\r\nPeer;Peer port;Switch;Port;Note\r\n\"gpu02\";1,0;leaf09;7.0;\"a\r\nb\"\r\n;;;;\r\nleaf02;99;leaf01;2\r\n",
		"switch\tport\tpeer\tpeer_port\ngpu01\t1\tgpu02\t1\nleaf01\t5\tleaf01\t6\n0x200000\t1\t3\t1\n",
		"Switch 4 \"leaf01\"\n[1] \"gpu01\"[1]\n[2] \"b\"[1] w=4\n[3] \"leaf01\"[4]\n\nHca 1 \"gpu01\"\n[1] \"leaf01\"[1]\n\nHca 2 \"b\"\n[1] \"leaf01\"[2]\n",
	} {
		f.Add([]byte(seed))
	}
	demo := sim.Demo().Snapshot()
	f.Fuzz(func(t *testing.T, input []byte) {
		plan, err := analysis.ReadPlan(bytes.NewReader(input), "input")
		if (err == nil) != (plan != nil) || err != nil && !strings.HasPrefix(err.Error(), "input:") {
			t.Fatalf("read %v, with the error %v", plan, err)
		}
		if err != nil {
			checkInert(t, err)
		} else {
			analysis.Check(demo, analysis.Config{Plan: plan})
		}

		topology, err := fabric.Read(bytes.NewReader(input), "input")
		if err != nil {
			return
		}
		s := topology.Snapshot()
		analysis.Check(demo, analysis.Config{Against: s, Plan: analysis.PlanOf(s)})
		if !analysis.Diff(demo, s).Changed() && len(s.Nodes) != len(demo.Nodes) {
			t.Fatalf("%d nodes pass for the demo's %d", len(s.Nodes), len(demo.Nodes))
		}
		if d := analysis.Diff(s, topology.Snapshot()); d.Changed() {
			t.Fatalf("it differs from itself: %+v", d.Changes)
		}
	})
}
