package ibverbs_test

import (
	"fmt"
	"log"

	"github.com/madstack/madstack/verbs"
	"github.com/madstack/madstack/verbs/ibverbs"
)

// This needs an adapter, and a program built with -tags ibverbs.
func Example() {
	device, err := ibverbs.Open("mlx5_0")
	if err != nil {
		log.Fatal(err)
	}
	adapter, err := verbs.Open(device)
	if err != nil {
		log.Fatal(err)
	}
	defer adapter.Close() // and with it the device
	fmt.Println(adapter.PortState(1))
}
