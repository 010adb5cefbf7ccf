package memory_test

import (
	"fmt"
	"log"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/memory"
)

func Example() {
	var network memory.Network
	link := mad.Port{State: mad.PortActive, LID: 1}
	adapter, err := verbs.Open(network.NewDevice(memory.Port{Number: 1, State: func() mad.Port { return link }}))
	if err != nil {
		log.Fatal(err)
	}
	defer adapter.Close()

	link.State = mad.PortDown
	state, err := adapter.PortState(1)
	fmt.Println(state == mad.PortDown, err)
	// Output: true <nil>
}
