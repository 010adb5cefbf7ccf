//go:build interop

package interop

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/internal/lab"
)

// startListener runs a server until the test ends, and returns the address that pattern finds in its log.
func startListener(t *testing.T, pattern, program string, args ...string) (address string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := lab.Command(t, program, args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	announcement := regexp.MustCompile(pattern + `(127\.0\.0\.1:\d+)\D`)
	var text []byte
	defer func() {
		if address == "" {
			t.Logf("%s wrote:\n%s", program, text)
		}
	}()
	awaitSM(t, program+" to listen", func() bool {
		text, _ = os.ReadFile(log.Name())
		if match := announcement.FindSubmatch(text); match != nil {
			address = string(match[1])
		}
		return address != ""
	})
	return address
}

func httpBody(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestPrometheusWatchesTheExporter(t *testing.T) {
	lab.Need(t, "prometheus", "promtool")
	targets := map[string]string{} // addresses by the label instance
	var want []string
	for _, scene := range exporterScenes {
		for _, set := range seriesSets {
			instance := scene.name + "/" + set
			targets[instance] = scene.start(t, set)
			for _, alert := range scene.alerts {
				want = append(want, instance+" firing "+alert)
			}
		}
	}
	rules, alerts := hastenedRules(t)
	server := startPrometheus(t, rules, targets)

	t.Run("every alert has a scene", func(t *testing.T) {
		for _, alert := range alerts {
			if !slices.ContainsFunc(want, func(line string) bool { return strings.Fields(line)[2] == alert }) {
				t.Errorf("no scene fires %s", alert)
			}
		}
	})
	t.Run("each fault fires once, and nothing else does", func(t *testing.T) {
		slices.Sort(want)
		var diff string
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
			if diff = cmp.Diff(want, server.alerts(t)); diff == "" {
				return
			}
		}
		t.Errorf("alerts (-want +got):\n%s", diff)
	})
	for _, set := range seriesSets {
		instance := "faulty/" + set
		t.Run("dashboard on "+set, func(t *testing.T) { checkDashboard(t, server, instance) })
		t.Run("promtool accepts "+set, func(t *testing.T) {
			check := lab.Command(t, "promtool", "check", "metrics")
			check.Stdin = strings.NewReader(httpBody(t, "http://"+targets[instance]+"/metrics"))
			if result := lab.Run(t, check); result != (lab.Result{}) {
				t.Errorf("promtool check metrics: %+v", result)
			}
		})
	}
}

// The rules' own waits and thresholds, and the wording of their summaries, are tested here on made-up series.
func TestAlertRulesFire(t *testing.T) {
	lab.Need(t, "promtool")
	if result := lab.Run(t, lab.Command(t, "promtool", "test", "rules", "../deploy/alerts_test.yml")); result.ExitCode != 0 {
		t.Errorf("promtool test rules:\n%s%s", result.Stdout, result.Stderr)
	}
}
