package sm_test

import (
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func TestASweepKeepsThePortsMKeys(t *testing.T) {
	inLab(t, must(fabric.FatTree(4, 2)), func(t *testing.T, l lab) {
		const key = 0x5ec2e7
		manager := l.manager("", sm.Config{SweepInterval: time.Second})
		must(0, l.SetMKey("node00003", key, 0))
		must(0, manager.Sweep(t.Context()))
		manager.after(3 * time.Second)
		trusted := l.client("node00001")
		record := must(sa.Get(t.Context(), trusted, wire.Port.LID.Is(lidsByName(t, trusted)["node00003"])))
		if record.MKey != key {
			t.Errorf("the SA shows M_Key %v", record.MKey)
		}
	})
}
