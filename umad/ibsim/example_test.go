package ibsim_test

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/umad/ibsim"
)

func ExampleDial() {
	ctx := context.Background()
	transport, err := ibsim.Dial(ctx, ibsim.Config{Name: "madstack-example", Host: "node00005"})
	if err != nil {
		fmt.Println("first run: IBSIM_SOCKNAME=madstack-example ibsim -s NETFILE")
		return
	}
	defer transport.Close()
	fmt.Println(transport.Port(ctx))
	// Output: first run: IBSIM_SOCKNAME=madstack-example ibsim -s NETFILE
}
