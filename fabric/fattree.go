package fabric

import (
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// FatTree returns a three-level fat tree of switches with radix ports, cabled
// at 4x NDR. Each pod has radix/2 leaves, as many spines, and (radix/2)² hosts;
// (radix/2)² core switches join the pods.
//
// The nodes are the hosts (node00000 and on), then each pod's leafP-N and
// spineP-N by turns, then coreN-M. They have the GUIDs that ibsim would give
// them, and no LIDs.
func FatTree(radix, pods int) (*Topology, error) {
	if radix < 2 || radix > MaxPorts || radix%2 != 0 {
		return nil, fmt.Errorf("fat tree of radix %d: want an even number from 2 to %d", radix, MaxPorts)
	}
	if pods < 1 || pods > radix {
		return nil, fmt.Errorf("fat tree of %d pods: want 1 to %d, as a core switch has one port for each", pods, radix)
	}
	half := radix / 2
	if nodes := pods*(half*half+radix) + half*half; nodes > maxNodes {
		return nil, fmt.Errorf("fat tree of radix %d with %d pods: %w (%d, at most %d)", radix, pods, ErrTooManyNodes, nodes, maxNodes)
	}

	b := treeBuilder{topology: new(Topology), nextCA: firstCAGUID, nextSwitch: firstSwitchGUID}
	var hosts, leaves, spines, cores []*Node
	for i := range pods * half * half {
		hosts = append(hosts, b.add(wire.NodeCA, &b.nextCA, fmt.Sprintf("node%05d", i), 1))
	}
	for i := range pods * half {
		leaves = append(leaves, b.add(wire.NodeSwitch, &b.nextSwitch, fmt.Sprintf("leaf%d-%d", i/half, i%half), radix))
		spines = append(spines, b.add(wire.NodeSwitch, &b.nextSwitch, fmt.Sprintf("spine%d-%d", i/half, i%half), radix))
	}
	for i := range half * half {
		cores = append(cores, b.add(wire.NodeSwitch, &b.nextSwitch, fmt.Sprintf("core%d-%d", i/half, i%half), radix))
	}
	for s := range pods * half {
		pod, inPod := s/half, s%half
		for i := range half {
			b.cable(leaves[s], i+1, hosts[s*half+i], 1)
			b.cable(leaves[s], half+i+1, spines[pod*half+i], inPod+1)
			b.cable(spines[s], half+i+1, cores[inPod*half+i], pod+1)
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.topology, nil
}

// A treeBuilder does nothing more after its first error.
type treeBuilder struct {
	topology           *Topology
	nextCA, nextSwitch mad.GUID
	err                error
}

func (b *treeBuilder) add(typ wire.NodeType, next *mad.GUID, name string, ports int) (n *Node) {
	if b.err == nil {
		n, b.err = b.topology.AddNode(typ, *next, name, ports)
		*next += guidsUsed(typ, ports)
	}
	return n
}

func (b *treeBuilder) cable(from *Node, fromPort int, to *Node, toPort int) {
	if b.err == nil {
		b.err = Connect(from.Port(fromPort), to.Port(toPort), wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR})
	}
}
