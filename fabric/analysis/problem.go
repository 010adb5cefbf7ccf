package analysis

import (
	"fmt"
	"slices"
)

// A Problem is a kind of [Finding]. Its value is its name in madtool's output and in a policy.
type Problem string

// The problems, the gravest first.
const (
	NoMaster       Problem = "no_master"
	SeveralMasters Problem = "several_masters"
	DuplicateGUID  Problem = "duplicate_guid"
	DuplicateLID   Problem = "duplicate_lid"
	SilentNode     Problem = "silent_node"
	InactiveLink   Problem = "inactive_link"
	MissingSwitch  Problem = "missing_switch"
	MissingHost    Problem = "missing_host"
	Unreachable    Problem = "unreachable"
	ForwardingLoop Problem = "forwarding_loop"
	CreditLoop     Problem = "credit_loop"
	DownLink       Problem = "down_link"
	MissingCable   Problem = "missing_cable"
	Miswired       Problem = "miswired"
	MovedCable     Problem = "moved_cable"
	NewCable       Problem = "new_cable"
	Replaced       Problem = "replaced"
	SlowLink       Problem = "slow_link"
	SlowerLink     Problem = "slower_link"
	LinkErrors     Problem = "link_errors"
	HighBER        Problem = "high_ber"
	LowLight       Problem = "low_light"
	HotModule      Problem = "hot_module"
	FailedFan      Problem = "failed_fan"
	SilentManager  Problem = "silent_manager"
	PKeyMismatch   Problem = "pkey_mismatch"
	DisabledPort   Problem = "disabled_port"
	MissingRail    Problem = "missing_rail"
	WrongRail      Problem = "wrong_rail"
	UnevenUplinks  Problem = "uneven_uplinks"
	MixedFirmware  Problem = "mixed_firmware"
	DuplicateName  Problem = "duplicate_name"
	UnnamedAdapter Problem = "unnamed_adapter"
)

// A kind is what findings of one problem have in common, unless their rule knows better.
type kind struct {
	problem  Problem
	severity Severity
	advice   string
}

// kinds is in the order of a report.
var kinds = []kind{
	{NoMaster, Error, "start a subnet manager, or read the log of the one that should be master"},
	{SeveralMasters, Error, "give the managers the same SM_Key, or stop all but one"},
	{DuplicateGUID, Error, "unplug one of the two devices, and have its GUID rewritten"},
	{DuplicateLID, Error, "have the subnet manager sweep, and look for a second manager"},
	{SilentNode, Error, "check its M_Key, and restart it if it stays silent"},
	{InactiveLink, Error, "read the subnet manager's log for this port"},
	{MissingSwitch, Error, "check the switch's power"},
	{MissingHost, Error, "check that the host is up and its driver is loaded"},
	{Unreachable, Error, "have the subnet manager sweep, and read its log"},
	{ForwardingLoop, Error, "have the subnet manager sweep, and read its log"},
	{CreditLoop, Error, "use a routing engine that avoids deadlock, such as updn or ftree"},
	{DownLink, Error, "check that the far end is up, then reseat or replace the cable"},
	{MissingCable, Error, "reseat or replace the cable"},
	{Miswired, Error, "move the cable to where the plan has it"},
	{MovedCable, Warning, "move the cable back, or save a new baseline"},
	{NewCable, Warning, "save a new baseline if the cable is meant to be there"},
	{Replaced, Warning, "update what lists the old GUID, and save a new baseline"},
	{SlowLink, Warning, "reseat or replace the cable, and check what each end has enabled"},
	{SlowerLink, Warning, "reseat or replace the cable, and check what each end has enabled"},
	{LinkErrors, Warning, "see whether the counts still grow; if so, clean or replace the cable"},
	{HighBER, Warning, "clean or replace the cable"},
	{LowLight, Warning, "clean both ends of the fibre, then replace the module at the far end"},
	{HotModule, Warning, "check the airflow, and replace the module if its neighbours are cool"},
	{FailedFan, Warning, "replace the fan"},
	{SilentManager, Warning, "restart that subnet manager: it cannot take over as it is"},
	{PKeyMismatch, Warning, "check the subnet manager's partitions, and have it sweep"},
	{DisabledPort, Warning, "enable the port, or accept the finding if it is meant to be off"},
	{MissingRail, Warning, "check the adapter and its cable on the host"},
	{WrongRail, Warning, "move the cable to a leaf of its own rail"},
	{UnevenUplinks, Warning, "check the cables of the uplinks that it lacks"},
	{MixedFirmware, Note, "bring devices of one kind to the same firmware"},
	{DuplicateName, Note, "give each its own description, or name them in a node name map"},
	{UnnamedAdapter, Note, "run rdma-ndd on their hosts, or name them in a node name map"},
}

// rank returns p's place in kinds, or -1.
func (p Problem) rank() int {
	return slices.IndexFunc(kinds, func(k kind) bool { return k.problem == p })
}

// A Severity says how much a [Finding] matters. A greater one is graver.
type Severity uint8

// The severities.
const (
	Note    Severity = iota + 1 // worth knowing, and no harm to traffic
	Warning                     // the fabric works, with less speed or redundancy than it should
	Error                       // traffic is lost, or part of the fabric is out of reach
)

var severityNames = []string{Note: "note", Warning: "warning", Error: "error"}

// String returns "note", "warning" or "error".
func (s Severity) String() string {
	if s < Note || s > Error {
		return fmt.Sprintf("Severity(%d)", uint8(s))
	}
	return severityNames[s]
}

// MarshalText returns the name that String does.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a name that String gives.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames, string(text))
	if i < int(Note) {
		return fmt.Errorf("unknown severity %q, want error, warning or note", text)
	}
	*s = Severity(i)
	return nil
}
