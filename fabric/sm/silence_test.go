package sm_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func TestASilentNodeDelaysOnlyThoseWhoAskAboutIt(t *testing.T) {
	inLab(t, must(fabric.FatTree(8, 4)), func(t *testing.T, l lab) {
		l.manager("", sm.Config{})
		ctx, client := t.Context(), l.client("node00001")
		lids := lidsByName(t, client)
		must(0, l.Silence("node00002", true))
		var askers sync.WaitGroup
		for n := 3; n < 12; n++ {
			asker := l.client(fmt.Sprintf("node%05d", n))
			askers.Go(func() {
				for _, err := range sa.Table[wire.GUIDInfoRecord](ctx, asker) {
					if !errors.Is(err, sa.StatusNoResources) && !errors.Is(err, mad.ErrTimeout) {
						t.Errorf("a table that needs the silent node gave %v", err)
					}
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		for name, lid := range lids {
			must(sa.Get(ctx, client, wire.Path.SLID.Is(lids["node00001"]), wire.Path.DLID.Is(lid)))
			if name != "node00002" && lid < lids["node00002"]+3 {
				must(sa.Get(ctx, client, wire.GUIDs.LID.Is(lid), wire.GUIDs.Block.Is(0)))
			}
		}
		if table[wire.PortInfoRecord](t, client); time.Since(start) != 0 {
			t.Errorf("another port's queries took %v", time.Since(start))
		}
		askers.Wait()
		if time.Since(start) < time.Second {
			t.Errorf("the askers waited only %v for the silent node", time.Since(start))
		}
	})
}
