// Package verbstest is the conformance suite that every verbs provider passes.
package verbstest

import (
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs"
)

// A Rig is a device on which two QPs can reach each other.
type Rig struct {
	// Device is freshly opened. The suite closes it.
	Device verbs.Device
	// Port is the number of an active port.
	Port uint8
	// Self is how a QP on that port addresses another on it.
	Self mad.Addr
}

// Run checks a provider in real time, calling newRig once for each subtest. Those
// of reads, writes and immediate data need a [verbs.OneSidedDevice], or are skipped.
func Run(t *testing.T, newRig func(t *testing.T) Rig) {
	for _, test := range []struct {
		name string
		run  func(*bench)
	}{
		{"PortState", portState},
		{"Regions", regions},
		{"States", states},
		{"Exchange", exchange},
		{"Stream", stream},
		{"SharedQueues", sharedQueues},
		{"LateReceive", lateReceive},
		{"NoReceive", noReceive},
		{"NoPeer", noPeer},
		{"WrongPSN", wrongPSN},
		{"TooLong", tooLong},
		{"WriteAndRead", writeAndRead},
		{"ReadsWithDefaultDepth", readsWithDefaultDepth},
		{"ImmediateData", immediateData},
		{"ImmediateNeedsReceive", immediateNeedsReceive},
		{"PostMany", postMany},
		{"AccessRefused", accessRefused},
		{"CloseWithOneSidedWork", closeWithOneSidedWork},
		{"Flush", flush},
		{"ResetAndReconnect", resetAndReconnect},
		{"CloseKeepsCompletions", closeKeepsCompletions},
		{"CloseInUse", closeInUse},
		{"CloseWithEventsPending", closeWithEventsPending},
		{"WaitIsInterrupted", waitIsInterrupted},
		{"DeviceIsBusy", deviceIsBusy},
		{"DeviceEvents", deviceEvents},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newBench(t, newRig(t))) })
	}
}
