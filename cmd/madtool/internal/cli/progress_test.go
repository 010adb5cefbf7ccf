package cli

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// onScreen returns what a terminal shows after output.
func onScreen(output string) string {
	var lines []string
	for line := range strings.SplitSeq(output, "\n") {
		parts := strings.Split(line, eraseLine)
		lines = append(lines, parts[len(parts)-1])
	}
	return strings.Join(lines, "\n")
}

func TestProgressMakesWayForRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		p := newProgress(&screen, 60, "records")
		after := func(wait time.Duration) string {
			time.Sleep(wait)
			p.mu.Lock()
			defer p.mu.Unlock()
			return onScreen(screen.String())
		}
		if got := after(progressDelay / 2); got != "" {
			t.Errorf("a quick job showed %q", got)
		}
		for _, step := range []struct {
			done, total int
			want        string
		}{{7, 0, "(7/-)"}, {25, 100, "(25/100)"}, {100, 100, "/100)"}, {150, 300, "(150/300)"}} {
			p.Set(step.done, step.total)
			if got := after(time.Second); !strings.Contains(got, step.want) || len([]rune(got)) >= 60 {
				t.Errorf("got %q, want a short line with %q", got, step.want)
			}
		}
		rows := besideProgress{p, &screen}
		for _, text := range []string{"one\n", "tw", "o\n"} {
			_, _ = io.WriteString(rows, text)
			after(time.Second)
		}
		if got := after(0); !strings.HasPrefix(got, "one\ntwo\nrecords") {
			t.Errorf("got %q, want the bar below the rows", got)
		}
		p.Stop()
		if got := after(time.Second); got != "one\ntwo\n" {
			t.Errorf("at the end: got %q", got)
		}
	})
}

func TestProgressNeedsATerminal(t *testing.T) {
	p := New(io.Discard, io.Discard).StartProgress("records")
	p.Set(1, 2)
	if p.Stop(); p != nil {
		t.Error("a bar started")
	}
}
