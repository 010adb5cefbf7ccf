package role_test

import (
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/sm/internal/role"
	"github.com/madstack/madstack/mad/wire"
)

func Example() {
	now := time.Now()
	machine := role.New(role.Config{GUID: 2, Priority: 5, SMKey: 1, TakeoverAfter: 40 * time.Second}, now)
	master := wire.SMInfo{GUID: 1, SMKey: 1, State: wire.SMMaster}

	machine.BeginSweep(now)
	machine.Swept(now, []role.Peer{{GUID: 1, Info: &master}})
	fmt.Println(machine.Info().State)

	err := machine.Set(now, role.Handover, master)
	fmt.Println(machine.Info().State, err)
	// Output:
	// Standby
	// Master <nil>
}
