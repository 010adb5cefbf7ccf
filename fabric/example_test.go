package fabric_test

import (
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric"
)

func ExampleRead() {
	const file = `
Switch 8 "leaf"
[1] "gpu01"[1] # 4xNDR
[2] "gpu02"[1] # 4xHDR

Hca 1 "gpu01"
Hca 1 "gpu02"
`
	topology, err := fabric.Read(strings.NewReader(file), "rack.net")
	if err != nil {
		log.Fatal(err)
	}
	for a, b := range topology.Links() {
		fmt.Println(a.Node.Description, a.Number, b.Node.Description, a.Rate)
	}
	// Output:
	// leaf 1 gpu01 4x NDR
	// leaf 2 gpu02 4x HDR
}

func ExampleTopology_Find() {
	tree, err := fabric.FatTree(4, 2)
	if err != nil {
		log.Fatal(err)
	}
	port, err := tree.Find("NODE00005")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(port.Peer)
	// Output: port 2 of "leaf1-0" (0x0000000000200004)
}

func ExampleName_Match() {
	records := []fabric.Identity{
		{NodeGUID: 0xa0, PortGUID: 0xa1, LID: 4, Description: "ConnectX-7"},
		{NodeGUID: 0xb0, PortGUID: 0xb1, LID: 5, Description: "ConnectX-7 "},
	}
	_, err := fabric.ParseName("connectx-7").Match(slices.Values(records), nil)
	fmt.Println(err)
	// Output:
	// "connectx-7" matches 2 ports; choose one by GUID or LID:
	//   0x00000000000000a1  LID 4      "ConnectX-7"
	//   0x00000000000000b1  LID 5      "ConnectX-7 "
}

func ExampleReadNameMap() {
	names, err := fabric.ReadNameMap(strings.NewReader(`0x0002c90300000100 "rack 7 leaf"`), "names")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(names.Name(0x0002c90300000100, "Quantum"))
	fmt.Println(names.Name(0x0002c90300000200, "Quantum"))
	// Output:
	// rack 7 leaf
	// Quantum
}
