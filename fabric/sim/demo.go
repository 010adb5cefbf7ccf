package sim

import (
	"fmt"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	demoSpines  = 2
	demoRails   = 4
	demoServers = 8
	demoStorage = 3
	demoUplinks = 4 // from each leaf to each spine

	quantum2      = 0xd2f2
	quantum2Ports = 64
	connectX7     = 0x1021
	factoryName   = "MT4129 ConnectX7   Mellanox Technologies"
)

var ndr = wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}

// Demo returns a made-up GPU cluster of 42 nodes, cabled at 4x NDR, with no LIDs.
//
// Two spines join four leaves, one for each rail. Eight servers (gpu01 to gpu08)
// have an adapter on every rail. There are three storage servers too, and the
// management node mgmt01, which is the Origin.
//
// The last adapter of gpu03 still has its factory name. Three problems are planted:
//   - The cable from port 35 of leaf02 to spine01 runs at 2x.
//   - The adapter "gpu06 mlx5_2" runs at HDR.
//   - Port 7 of leaf04, which leads to "gpu07 mlx5_3", counts symbol errors. Its
//     cable is dying: one lane is dim, and the bit error rate is high.
//
// A topology holds no counters or registers, so the last needs [Fabric.PlantDemoCounters].
// That also puts traffic on every cable, and much XmitWait on the two slow ones.
func Demo() *fabric.Topology {
	d := demo{new(fabric.Topology)}
	var spines, leaves []*fabric.Node
	for i := range demoSpines {
		spines = append(spines, d.addSwitch(fmt.Sprintf("spine%02d", i+1)))
	}
	for rail := range demoRails {
		leaf := d.addSwitch(fmt.Sprintf("leaf%02d", rail+1))
		leaves = append(leaves, leaf)
		for i := range demoSpines * demoUplinks {
			cable(leaf.Port(quantum2Ports/2+1+i), spines[i/demoUplinks].Port(rail*demoUplinks+i%demoUplinks+1))
		}
	}
	d.Origin = d.addHost("mgmt01 mlx5_0", leaves[0].Port(quantum2Ports/2)).Port(1)
	for i := range demoStorage {
		d.addHost(fmt.Sprintf("storage%02d mlx5_0", i+1), leaves[i+1].Port(quantum2Ports/2))
	}
	for server := 1; server <= demoServers; server++ {
		for rail, leaf := range leaves {
			d.addHost(fmt.Sprintf("gpu%02d mlx5_%d", server, rail), leaf.Port(server))
		}
	}

	degrade(leaves[1].Port(35), wire.LinkRate{Width: wire.Width2x, Speed: wire.NDR})
	degrade(leaves[2].Port(6), wire.LinkRate{Width: wire.Width4x, Speed: wire.HDR})
	leaves[3].Port(3).Peer.Node.Description = factoryName
	return d.Topology
}

// A demo builds a topology that is fixed, so an error is a fault in this file.
type demo struct{ *fabric.Topology }

func (d demo) add(typ wire.NodeType, firstGUID mad.GUID, device uint16, description string, ports int) *fabric.Node {
	const stride = 0x1a40 // neighbours in a rack rarely have adjacent serial numbers
	n, err := d.AddNode(typ, firstGUID+mad.GUID(len(d.Nodes))*stride, description, ports)
	if err != nil {
		panic(err)
	}
	n.VendorID, n.DeviceID = wellknown.MellanoxOUI, device
	for i := 1; i <= ports; i++ {
		n.Ports[i].GUID, n.Ports[i].Supported = n.GUID, ndr
	}
	return n
}

func (d demo) addSwitch(name string) *fabric.Node {
	n := d.add(wire.NodeSwitch, 0xfc6a1c0300a41200, quantum2, "MF0;"+name+":MQM9700/U1", quantum2Ports)
	n.EnhancedPort0 = true
	return n
}

func (d demo) addHost(description string, leaf *fabric.Port) *fabric.Node {
	n := d.add(wire.NodeCA, 0xa088c203005b07e4, connectX7, description, 1)
	cable(n.Port(1), leaf)
	return n
}

func cable(a, b *fabric.Port) {
	if err := fabric.Connect(a, b, ndr); err != nil {
		panic(err)
	}
}

func degrade(p *fabric.Port, rate wire.LinkRate) { p.Rate, p.Peer.Rate = rate, rate }
