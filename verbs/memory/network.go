// Package memory is a verbs provider for tests, whose devices exchange messages
// inside one process. It uses only the time package's timers, so it runs in
// testing/synctest's virtual time.
//
// It is meant never to be kinder than an adapter. It gives EBUSY, enforces QP
// states, queue depths, PSNs and remote access, retries as the QP's attributes
// say, overruns CQs, purges a QP's completions when it is reset or destroyed,
// and leaves a receive posted in the error state unflushed. Where libibverbs
// would hang or leak, it returns an error. It does not model partitions, MTUs
// or lost acknowledgements, and it serves each RDMA read before any later work.
package memory

import (
	"slices"
	"sync"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
)

// A Network joins devices. Its zero value is ready; set its fields before use.
type Network struct {
	// Reachable, if set, says whether packets get from one LID to another. A
	// send needs both directions. It must not call the network's devices.
	// The Verbs method of package simtest ties it to a simulated fabric.
	Reachable func(from, to mad.LID) bool

	mu         sync.Mutex // guards every device of the network
	lastHandle uint64
	lastQPN    mad.QPN
	qps        map[mad.QPN]*queuePair
}

// A Port is one port of a device.
type Port struct {
	Number uint8
	// State gives the port's present LID, LMC and state. It is asked at each try
	// of a send, and must not call the network's devices.
	State func() mad.Port
}

// NewDevice adds a device with the given ports to the network. It is a
// [verbs.OneSidedDevice].
func (n *Network) NewDevice(ports ...Port) verbs.Device {
	return &device{
		network:  n,
		ports:    slices.Clone(ports),
		channels: map[verbs.ChannelHandle]*channel{},
		cqs:      map[verbs.CQHandle]*completionQueue{},
		pds:      map[verbs.PDHandle]*domain{},
		regions:  map[verbs.RegionHandle]*region{},
		keys:     map[uint32]*region{},
		qps:      map[verbs.QPHandle]*queuePair{},
	}
}

func (n *Network) newHandle() uint64 {
	n.lastHandle++
	return n.lastHandle
}

// attach gives qp a number that is unique in the network, and above QP0 and QP1.
func (n *Network) attach(qp *queuePair) {
	if n.qps == nil {
		n.qps, n.lastQPN = map[mad.QPN]*queuePair{}, 1
	}
	n.lastQPN++
	qp.number = n.lastQPN
	n.qps[qp.number] = qp
}

func (n *Network) connects(a, b mad.LID) bool {
	return n.Reachable == nil || n.Reachable(a, b) && n.Reachable(b, a)
}
