package hosts_test

import (
	"fmt"
	"log"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
)

func ExampleInfer() {
	layout := hosts.Infer(sim.Demo().Snapshot())
	for k, rail := range layout.Groups[0].Rails {
		fmt.Println("rail", k, rail.Device, hosts.ShortName(rail.Leaf))
	}
	// Output:
	// rail 0 mlx5_0 leaf01
	// rail 1 mlx5_1 leaf02
	// rail 2 mlx5_2 leaf03
	// rail 3 mlx5_3 leaf04
}

func ExampleResolver() {
	matches, err := hosts.NewResolver(sim.Demo().Snapshot()).Resolve("gpu[01-02]:mlx5_3", "storage*")
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range matches {
		fmt.Println(m.Node.Name())
	}
	// Output:
	// gpu01 mlx5_3
	// gpu02 mlx5_3
	// storage01 mlx5_0
	// storage02 mlx5_0
	// storage03 mlx5_0
}

func ExampleFold() {
	fmt.Println(hosts.Fold([]string{"gpu03", "r2n1", "gpu01", "r1n1", "r1n2", "gpu02", "r2n2", "gpu12"}))
	// Output: gpu[01-03,12],r[1-2]n[1-2]
}
