package monitor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
)

func TestHistoryIsBounded(t *testing.T) {
	for _, c := range []struct {
		name          string
		ports, frames int
		churn         bool
	}{
		{"small", 100, maxFrames, false},
		{"40,000 nodes", 240_000, 21, false},
		{"40,000 nodes with a new port in each sweep", 240_000, 9, true},
	} {
		// The frames share their rates, which trim does not know, so that the test is small.
		var h history
		f, other := frame{ports: make([]portid.ID, c.ports), rates: make([]rates, c.ports)}, make([]portid.ID, c.ports)
		for i := range 2 * maxFrames {
			if f.time = time.Unix(int64(i), 0); c.churn {
				f.ports, other = other, f.ports
			}
			h = append(h, f).trim()
		}
		if len(h) != c.frames || h[len(h)-1].time != f.time {
			t.Errorf("%s: the history has %d frames, want the last %d", c.name, len(h), c.frames)
		}
	}
}

func TestTimelineIsBounded(t *testing.T) {
	full := make(timeline, maxEvents)
	for i := range full {
		full[i] = Event{Time: time.Unix(int64(i), 0), Kind: Kind(analysis.CableGone), Port: Place{Node: mad.GUID(i + 1)}}
		if i >= maxEvents-maxErrorEvents {
			full[i].Kind = Kind(analysis.ErrorsCounted)
		}
	}
	now, long := time.Unix(1e6, 0), strings.Repeat("é\xff", 1000)
	if got := full.add(Event{Time: now, Kind: Kind(analysis.ErrorsCounted)}); len(got) != maxEvents || got[0] != full[0] {
		t.Errorf("errors have pushed out a change: %d events from %v", len(got), got[0])
	}

	var powerCut []Event
	for i := range 5000 {
		powerCut = append(powerCut, Event{Time: now, Kind: Kind(analysis.HostGone), Port: Place{Node: 1, Name: fmt.Sprint(i, long)}, Hosts: long, Detail: long})
	}
	before := slices.Clone(full)
	got := full.add(powerCut...)
	if len(got) != maxEvents || got[0] != full[maxAlike+1] || got[maxEvents-1].Detail != "4980 more of this kind" || !slices.Equal(full, before) {
		t.Errorf("%d events, from %v to %v", len(got), got[0], got[len(got)-1])
	}
	if e := got[maxEvents-2]; len(e.Detail) > maxDetail || len(e.Hosts) > maxHosts || len(e.Port.Name) > maxName || !utf8.ValidString(e.Detail) {
		t.Errorf("the text is not cut to size: %v", e)
	}
}

func TestErrorsGetARowAnHour(t *testing.T) {
	var line timeline
	for minute := range 150 {
		line = line.add(Event{Time: time.Unix(int64(60*minute), 0), Kind: Kind(analysis.ErrorsCounted), Detail: fmt.Sprint("+", minute)})
	}
	if len(line) != 3 {
		t.Errorf("150 minutes of errors are %d rows, want 3", len(line))
	}
}

func TestSweepsShareOnlyWhatIsTheSame(t *testing.T) {
	withRig(t, Config{Check: analysis.Config{Routes: true}}, func(t *testing.T, r *rig) {
		r.sweep()
		before := r.sweep().Snapshot
		time.Sleep(period)
		state := r.monitor.Sweep(t.Context(), func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			s, err := r.read(ctx, parts)
			portOf(s, "leaf03", 0).Node.Forwarding.Ports[s.Origin.LID] = snapshot.NoRoute
			portOf(s, "leaf03", 0).Info.PKeyViolations++
			return s, err
		})
		for name, want := range map[string]bool{"leaf02": true, "leaf03": false} {
			old, p := portOf(before, name, 0), portOf(state.Snapshot, name, 0)
			if table, info := p.Node.Forwarding == old.Node.Forwarding, p.Info == old.Info; table != want || info != want {
				t.Errorf("%s shares its table: %t, and its PortInfo: %t; want %t", name, table, info, want)
			}
		}
		wantFaults(t, state, "unreachable leaf03")
	})
}
