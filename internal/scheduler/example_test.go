package scheduler_test

import (
	"log"
	"os"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/scheduler"
)

func Example() {
	tree, err := scheduler.Build(sim.Demo().Snapshot(), func(*snapshot.Port) bool { return true })
	if err != nil {
		log.Fatal(err)
	}
	if err := tree.WriteSlurm(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output: SwitchName=group-leaf01 Nodes=gpu[01-08],mgmt01,storage[01-03]
}
