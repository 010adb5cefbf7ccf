package wire

import (
	"math"
	"time"

	"github.com/madstack/madstack/mad"
)

// A NodeType is the kind of a node.
type NodeType uint8

// The kinds of node.
const (
	NodeCA NodeType = iota + 1
	NodeSwitch
	NodeRouter
)

var nodeTypeNames = enumNames{NodeCA: "CA", NodeSwitch: "Switch", NodeRouter: "Router"}

// String returns the kind's name, or its number.
func (t NodeType) String() string { return nodeTypeNames.name(uint8(t)) }

// An MTU is the code of a largest packet payload.
type MTU uint8

// The MTU codes, named in bytes.
const (
	MTU256 MTU = iota + 1
	MTU512
	MTU1024
	MTU2048
	MTU4096
)

var mtuNames = enumNames{MTU256: "256", MTU512: "512", MTU1024: "1024", MTU2048: "2048", MTU4096: "4096"}

// Bytes returns the size, or 0 for an unknown code.
func (m MTU) Bytes() int {
	if m < MTU256 || m > MTU4096 {
		return 0
	}
	return 128 << m
}

// String returns the size in bytes, or an unknown code in hexadecimal.
func (m MTU) String() string { return mtuNames.name(uint8(m)) }

// A TimeCode stands for 4.096 µs times 2 to its power. Packet lifetimes and
// response times are given so.
type TimeCode uint8

// Duration returns the time that c stands for, or the longest Duration if that is less.
func (c TimeCode) Duration() time.Duration {
	const unit, largestThatFits = 4096 * time.Nanosecond, 50
	if c > largestThatFits {
		return math.MaxInt64
	}
	return unit << c
}

// A Selector says how a query's MTU, rate or lifetime bounds the answer.
type Selector uint8

// The selectors. Answers carry SelectorExactly.
const (
	SelectorGreater Selector = iota
	SelectorLess
	SelectorExactly
	SelectorBest // the largest MTU or rate, the shortest lifetime
)

var selectorNames = enumNames{"Greater", "Less", "Exactly", "Best"}

// String returns the selector's name, or its number.
func (s Selector) String() string { return selectorNames.name(uint8(s)) }

var portStateNames = func() (names enumNames) {
	for state := range mad.PortActive + 1 {
		names = append(names, state.String())
	}
	return names
}()

// A PhysState is the state of a port's physical layer.
type PhysState uint8

// The physical states. In a Set, PhysNoChange keeps the state.
const (
	PhysNoChange PhysState = iota
	PhysSleep
	PhysPolling
	PhysDisabled
	PhysTraining
	PhysLinkUp
	PhysErrorRecovery
	PhysTest
)

var physStateNames = enumNames{"NoChange", "Sleep", "Polling", "Disabled", "Training", "LinkUp", "ErrorRecovery", "PhyTest"}

// String returns the state's name, or its number.
func (s PhysState) String() string { return physStateNames.name(uint8(s)) }

// An SMState is the role that a subnet manager plays at present.
type SMState uint8

// The states of a subnet manager.
const (
	SMNotActive SMState = iota
	SMDiscovering
	SMStandby
	SMMaster
)

var smStateNames = enumNames{"NotActive", "Discovering", "Standby", "Master"}

// String returns the state's name, or its number.
func (s SMState) String() string { return smStateNames.name(uint8(s)) }

// A JoinState is a set of the ways in which a port belongs to a multicast group.
type JoinState uint8

// The kinds of membership.
const (
	JoinFull JoinState = 1 << iota
	JoinNonMember
	JoinSendOnlyNonMember
	JoinSendOnlyFull
)

var joinStateFlags = enumNames{"Full", "NonMember", "SendOnlyNonMember", "SendOnlyFull"}

// String joins the names of the memberships with "|".
func (s JoinState) String() string { return string(joinStateFlags.appendFlags(nil, uint64(s))) }
