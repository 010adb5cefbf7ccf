package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
)

func TestAFileTellsItsAge(t *testing.T) {
	s := &snapshot.Snapshot{Source: snapshot.FromNodes, End: time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)}
	for after, want := range map[time.Duration]string{
		time.Second: "just now", 90 * time.Minute: "90 minutes ago", 25 * time.Hour: "25 hours ago",
		240 * time.Hour: "10 days ago", -time.Hour: "which is ahead of this machine's clock",
	} {
		if got := provenance(s, s.End.Add(after)); got != "was saved at 2026-03-01 02:00:00 UTC, "+want {
			t.Errorf("after %v: got %q", after, got)
		}
	}
}

func TestOnlyWhatIsWantedAndLackingIsNoted(t *testing.T) {
	s := &snapshot.Snapshot{Parts: snapshot.Managers | snapshot.Errors}
	for _, c := range []struct {
		wanted collect.Config
		want   string
	}{
		{collect.Config{Parts: snapshot.Managers}, ""},
		{collect.Config{Parts: snapshot.Counters | snapshot.Forwarding | snapshot.PKeys}, "f lacks the routes, traffic counters and P_Key tables\n"},
		{collect.Config{Parts: snapshot.Errors, Interval: time.Second}, "f holds one reading of the counters"},
	} {
		var stderr strings.Builder
		a := New(t.Output(), &stderr)
		a.Options.From = "f"
		a.noteLacking(s, c.wanted)
		if got := stderr.String(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
