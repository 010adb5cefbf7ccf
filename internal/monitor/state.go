package monitor

import (
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
)

// A State is all that is known of a fabric at one moment. Nothing that it refers to ever changes.
type State struct {
	// Generation grows by one with each state of a monitor, and is 0 before its first sweep has ended.
	Generation uint64
	// Started is when the monitor began. It is zero for a state from [Still].
	Started time.Time
	// Pause is the time from the end of the last sweep to the start of the next, and Took is that sweep's length.
	Pause, Took time.Duration

	// Snapshot is the last good picture, or nil if there was none yet. Its End is when it was read.
	// Its ports have the counters of the sweep before as Earlier, which traffic.Load needs.
	Snapshot *snapshot.Snapshot
	// Report is the verdict on Snapshot. The ports of what has vanished belong to Baseline.
	Report analysis.Report
	// Baseline is the cabling that Report expects, or nil.
	Baseline *snapshot.Snapshot
	// BaselineDamaged says that it may lack cables, since its file had to be set aside.
	BaselineDamaged bool
	// TablesRead and RegistersRead are when Snapshot's forwarding tables and registers were read, or zero.
	TablesRead, RegistersRead time.Time
	// TablesStale says that cables, LIDs or managers have changed since TablesRead.
	TablesStale bool

	// Err is why the last sweep failed, and FailingSince is when the first such sweep in a row ended.
	// Snapshot is then an older one, unless the sweep read all the cabling and failed at a later part.
	Err          error
	FailingSince time.Time
	// SaveErr is why the state directory is not up to date. Each sweep tries again.
	SaveErr error

	// Timeline has what changed, the oldest first. Kept says that it outlives the process.
	Timeline []Event
	Kept     bool

	history history
}

// Still returns the state of a snapshot that will not be read again, such as a file's.
func Still(s *snapshot.Snapshot, report analysis.Report) *State {
	state := &State{Generation: 1, Snapshot: s, Report: report, history: history(nil).add(s)}
	if s.Parts.Has(snapshot.Forwarding) {
		state.TablesRead = s.End
	}
	if s.Parts.Has(snapshot.Registers) {
		state.RegistersRead = s.End
	}
	return state
}

// Traffic returns what a port has sent, the oldest sample first, from its first known one on.
// The port may belong to any snapshot of the fabric. What it received is what its peer sent.
func (s *State) Traffic(p *snapshot.Port) []Sample { return s.history.of(portid.Of(p)) }
