package umad_test

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/umad"
)

func ExampleOpen() {
	transport, err := umad.Open(umad.Config{Device: "no-such-adapter"})
	if errors.Is(err, umad.ErrNoPort) {
		// The error's text lists the ports that there are, with causes and remedies.
		fmt.Println("no usable port")
		return
	} else if err != nil {
		panic(err)
	}
	defer transport.Close()
	// Output: no usable port
}

func ExamplePorts() {
	ports, err := umad.Ports()
	if err != nil {
		panic(err)
	}
	for _, p := range ports {
		fmt.Println(p, p.LinkLayer, p.State, p.Rate, p.Problem)
	}
}
