package tenancy_test

import (
	"fmt"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/internal/tenancy"
)

func ExamplePartitions() {
	f := newFabric()
	f.setKeys(0x8012, "a mlx5_0", "a mlx5_1", "b mlx5_0")
	f.setKeys(0x0012, "b mlx5_1")
	partitions, _ := tenancy.Partitions(f.Snapshot)
	layout := hosts.Infer(f.Snapshot)
	for _, p := range partitions {
		fmt.Printf("%#04x full %q limited %q\n", p.Key, tenancy.Hostlist(layout, p.Full), tenancy.Hostlist(layout, p.Limited))
	}
	// Output:
	// 0x0012 full "a,b:mlx5_0" limited "b:mlx5_1"
	// 0x7fff full "" limited ""
}
