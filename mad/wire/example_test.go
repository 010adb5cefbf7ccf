package wire_test

import (
	"fmt"
	"log"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func Example() {
	sent := wire.LinkRecord{FromLID: 1, FromPort: 2, ToPort: 3, ToLID: 4}
	encoded := make([]byte, sent.Size())
	sent.Put(encoded)

	var received wire.LinkRecord
	if err := received.Decode(encoded); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x %+v\n", encoded, received)
	// Output: 000102030004 {FromLID:1 FromPort:2 ToPort:3 ToLID:4}
}

func ExampleWhere() {
	q := wire.Where(wire.Path.SLID.Is(1), wire.Path.Rate.Above(wire.Rate100G))
	path := wire.PathRecord{SLID: 1, DLID: 2, Rate: wire.Rate400G}
	fmt.Printf("mask %#x matches: %v\n", q.Mask, path.Matches(&q.Record, q.Mask))
	// Output: mask 0xc0020 matches: true
}

func ExampleLookup() {
	encoded := []byte{0, 7, 1, 12, 0, 2}
	if d, ok := wire.Lookup(mad.ClassSA, 0x20); ok && len(encoded) >= d.Size {
		for _, f := range d.New().Fields() {
			fmt.Printf("%s=%s\n", f.Name, f.AppendText(nil, encoded))
		}
	}
	// Output:
	// from_lid=7
	// from_port=1
	// to_port=12
	// to_lid=2
}

func ExamplePortInfo_LinkRate() {
	port0 := wire.PortInfo{CapabilityMask: wire.CapExtendedSpeeds}
	port := wire.PortInfo{State: mad.PortActive, LinkWidthActive: wire.Width4x, LinkSpeedExtActive: 8}
	link := port.LinkRate(&port0)
	fmt.Println(link, "carries", link.Rate())
	// Output: 4x NDR carries 400 Gb/s
}
