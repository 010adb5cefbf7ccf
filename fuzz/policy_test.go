package fuzz

import (
	"bytes"
	"testing"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim"
)

// FuzzPolicy reads the input as a policy, and applies it. It may move findings, but lose none.
func FuzzPolicy(f *testing.F) {
	f.Add([]byte("# limits\nSymbolErrorCounter=10\nxmit_wait = 0x10\n"))
	f.Add([]byte("accept unnamed_adapter\r\naccept slow_link leaf02/35 gpu[01-08] \"gpu06 mlx5_2\" spine* 0,1 # known"))
	demo := sim.Demo().Snapshot()
	all := len(analysis.Check(demo, analysis.Config{}).Findings)
	f.Fuzz(func(t *testing.T, input []byte) {
		policy, err := analysis.ReadPolicy(bytes.NewReader(input), "input")
		if err != nil {
			checkInert(t, err)
			return
		}
		if r := analysis.Check(demo, analysis.Config{Policy: policy}); len(r.Findings)+len(r.Accepted) != all {
			t.Fatalf("%d findings and %d accepted, of %d", len(r.Findings), len(r.Accepted), all)
		}
	})
}
