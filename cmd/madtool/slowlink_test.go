package main

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/metrics"
)

func TestCheckDrawingAndMetricsAgreeOnAPinnedLink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pinned.snap")
	synctest.Test(t, func(t *testing.T) {
		new(trial).want(t.Context(), t, "--sim fattree:4,2 snapshot "+path, cli.ExitOK, "")
		s, err := snapshot.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		ends := []*snapshot.Port{s.Origin, s.Origin.Peer}
		for _, end := range ends {
			end.Info.LinkWidthActive = wire.Width1x
			end.Interpret()
		}
		// One end pinned is a fault, and both a choice.
		for i, slow := range []bool{true, false} {
			ends[i].Info.LinkWidthEnabled = wire.Width1x
			if err := snapshot.WriteFile(path, s); err != nil {
				t.Fatal(err)
			}
			var check, drawing trial
			check.run(t.Context(), "--from "+path+" check")
			drawing.want(t.Context(), t, "--from "+path+" discover -o dot", cli.ExitOK, "")
			page := httptest.NewRecorder()
			metrics.ExporterConfig{}.SnapshotHandler(s).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
			says := map[string]bool{
				"check":       !strings.Contains(check.stdout.String(), "healthy"),
				"the drawing": strings.Contains(drawing.stdout.String(), "dashed"),
				"the metrics": false,
			}
			for line := range strings.Lines(page.Body.String()) {
				if strings.HasPrefix(line, "madstack_link_slow{") && strings.HasSuffix(line, " 1\n") {
					says["the metrics"] = true
				}
			}
			for who, said := range says {
				if said != slow {
					t.Errorf("with %d ends pinned, slow is %v by %s", i+1, said, who)
				}
			}
		}
	})
}
