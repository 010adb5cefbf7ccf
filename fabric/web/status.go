package web

import (
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
)

// A status is what the page polls. It says how old the picture is, and whether there is a new one.
type status struct {
	// Generation changes with each state, also from one run of the server to the next.
	Generation string `json:"generation"`
	// Now lets the page tell ages by the server's clock.
	Now time.Time `json:"now"`
	// Ready says that there is a picture, and Read when it was read. A topology file has no date.
	Ready bool      `json:"ready"`
	Read  time.Time `json:"read,omitzero"`
	// Live says that the fabric is read again, about every Period seconds.
	Live   bool    `json:"live"`
	Period float64 `json:"period,omitzero"`

	Source    snapshot.Source `json:"source,omitzero"`
	Simulated bool            `json:"simulated,omitzero"`
	// Around marks a picture of only some hosts and what joins them.
	Around bool `json:"around,omitzero"`

	// Error is why the picture is not renewed, since FailingSince.
	Error        string    `json:"error,omitzero"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	// SaveError is why the state directory is not up to date.
	SaveError string `json:"saveError,omitzero"`
}

func statusOf(state *monitor.State, sourceID string, now time.Time) status {
	st := status{
		Generation: fmt.Sprintf("%s-%d", sourceID, state.Generation), Now: now,
		Live: !state.Started.IsZero(), Period: (state.Pause + state.Took).Seconds(), FailingSince: state.FailingSince,
	}
	if s := state.Snapshot; s != nil {
		st.Ready, st.Read, st.Source, st.Simulated, st.Around = true, s.End, s.Source, s.Simulated, s.Around != nil
	}
	if state.Err != nil {
		st.Error = state.Err.Error()
	}
	if state.SaveErr != nil {
		st.SaveError = state.SaveErr.Error()
	}
	return st
}
