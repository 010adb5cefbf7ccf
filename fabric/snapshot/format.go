package snapshot

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

// The limits of a file, which bound the memory that reading it takes.
const (
	maxUnpacked int64 = 2 << 30
	maxRecord         = 64 << 20 // twice a switch whose P_Key tables are all full
	maxNodes          = int(mad.MaxUnicastLID)
	maxPorts          = 2_000_000
	maxEntries        = 10_000_000 // managers, gaps, registers, names and ports of Around together
)

// The field numbers of the schema in docs/snapshots.md. None may ever change its meaning.
const (
	recordHeader    protowire.Number = 1
	recordNode      protowire.Number = 2
	recordManager   protowire.Number = 3
	recordGap       protowire.Number = 4
	recordAround    protowire.Number = 5
	recordAbsent    protowire.Number = 6
	recordElsewhere protowire.Number = 7

	headerStart     protowire.Number = 1
	headerEnd       protowire.Number = 2
	headerSource    protowire.Number = 3
	headerSimulated protowire.Number = 4
	headerParts     protowire.Number = 5
	headerPartial   protowire.Number = 6
	headerOrigin    protowire.Number = 7

	nodeInfo          protowire.Number = 1
	nodeDescription   protowire.Number = 2
	nodeMappedName    protowire.Number = 3
	nodeSwitchInfo    protowire.Number = 4
	nodeTable         protowire.Number = 5
	nodeUnread        protowire.Number = 6
	nodePort          protowire.Number = 7
	nodeRegister      protowire.Number = 8
	nodeEnhancedPort0 protowire.Number = 9

	portPeer           protowire.Number = 1
	portGUID           protowire.Number = 2
	portState          protowire.Number = 3
	portLID            protowire.Number = 4
	portLMC            protowire.Number = 5
	portWidth          protowire.Number = 6
	portSpeed          protowire.Number = 7
	portSupportedWidth protowire.Number = 8
	portSupportedSpeed protowire.Number = 9
	portInfo           protowire.Number = 10
	portMellanox       protowire.Number = 11
	portPKeys          protowire.Number = 12
	portCounters       protowire.Number = 13
	portEarlier        protowire.Number = 14
	portPath           protowire.Number = 15
	portRegister       protowire.Number = 16
	portExtended       protowire.Number = 17

	countersTime      protowire.Number = 1
	countersSaturated protowire.Number = 2
	countersFirst     protowire.Number = 3 // the others follow in the order of pm's constants

	registerID    protowire.Number = 1
	registerIndex protowire.Number = 2
	registerData  protowire.Number = 3

	managerPort protowire.Number = 1
	managerInfo protowire.Number = 2

	gapPort    protowire.Number = 1
	gapMissing protowire.Number = 2
	gapText    protowire.Number = 3
	gapCause   protowire.Number = 4
	gapStatus  protowire.Number = 5

	aroundPort protowire.Number = 1

	nameText protowire.Number = 1
)

const knownParts = Managers | Counters | Forwarding | PKeys | Registers | Details

var allCounters = append(pm.AllCounters(), pm.DetailCounters()...)

// causes has the errors that a gap still wraps when it is read from a file.
var causes = []struct {
	name string
	err  error
}{
	{"duplicate_guid", ErrDuplicateGUID},
	{"timeout", mad.ErrTimeout},
	{"malformed", mad.ErrMalformed},
	{"unsupported", errors.ErrUnsupported},
}

// A savedError is the cause of a gap that was read from a file.
type savedError struct {
	text    string
	wrapped []error
}

func (e *savedError) Error() string   { return e.text }
func (e *savedError) Unwrap() []error { return e.wrapped }

// A portRef is how a file names a port: its node's index times 256, plus its number.
type portRef uint64

func refOf(p *Port) portRef { return portRef(p.Node.Index)<<8 | portRef(p.Number) }

// port returns the port that ref names, or nil.
func (s *Snapshot) port(ref portRef) *Port {
	if ref>>8 >= portRef(len(s.Nodes)) {
		return nil
	}
	return s.Nodes[ref>>8].Port(int(ref & 0xff))
}

// usedPorts returns n's ports, less the element 0 that only a switch uses.
func (n *Node) usedPorts() []Port {
	if n.IsSwitch() {
		return n.Ports
	}
	return n.Ports[1:]
}
