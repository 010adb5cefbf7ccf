package madtest

import (
	"testing"

	"github.com/madstack/madstack/mad"
)

// A Pair is two open transports that reach each other without loss or
// reordering. They may share a port. A sends the requests and B answers them.
type Pair struct {
	A, B mad.Transport
	// ToA is A's address as B sees it, and ToB is B's as A sees it. Both are on QP1.
	ToA, ToB mad.Addr
	// HasSMA says that A's port has QP0, with a subnet management agent and no subnet manager.
	HasSMA bool
	// RemoveA, if not nil, makes A's device disappear. Only the last subtest calls it.
	RemoveA func()
}

// Conformance checks the contract of [mad.Transport], one subtest to a rule.
// It calls open for each, one at a time, and closes both transports afterwards.
// Nothing else on the two ports may listen for vendor classes 0x30 and 0x31.
//
// It runs in real time. No rule depends on the speed of the link, as long as a
// packet takes less than 30 seconds.
func Conformance(t *testing.T, open func(t *testing.T) Pair) {
	t.Helper()
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) { rule.run(t, open(t)) })
	}
}

type rule struct {
	name  string
	check func(*rig)
}

var rules = []rule{
	{"RoundTrip", roundTrip},
	{"TopHalfOfTID", topHalfOfTID},
	{"TimeoutNotice", timeoutReport},
	{"ResponseEndsTracking", responseEndsTracking},
	{"DuplicateTID", duplicateTID},
	{"UnmatchedResponses", unmatchedResponses},
	{"RMPP", rmppPackets},
	{"SendBorrowsAndPads", sendBorrowsAndPads},
	{"SendStopsAtAnError", sendStopsAtAnError},
	{"RecvFillsWhatIsReady", recvFillsWhatIsReady},
	{"ConcurrentUse", concurrentUse},
	{"ListenSelects", listenSelects},
	{"ListenHasOneOwner", listenHasOneOwner},
	{"AdvertiseSM", advertiseSM},
	{"LocalSMP", localSMP},
	{"Port", describesPort},
	{"Close", closeEndsEverything},
	{"DeviceGone", deviceGone},
}
