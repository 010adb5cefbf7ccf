package sm_test

import (
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sm"
)

// Every path query follows two routes, and a job's start brings millions.
func TestFollowingARouteAllocatesNothing(t *testing.T) {
	manager := must(sm.Start(t.Context(), attach(t, must(fabric.FatTree(4, 2)), lossy{}), sm.Config{}))
	subnet := manager.Subnet()
	must(0, manager.Close())
	ends := subnet.EndPorts()
	if allocations := testing.AllocsPerRun(20, func() {
		for _, to := range ends {
			if _, ok := subnet.Route(ends[len(ends)-1].Node.LID, to.Node.LID); !ok {
				t.Fatalf("no route to LID %d", to.Node.LID)
			}
		}
	}); allocations > 0 {
		t.Errorf("%d routes took %v allocations", len(ends), allocations)
	}
}
