//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A prometheus is the address of a running server.
type prometheus string

// startPrometheus scrapes targets, which has addresses by instance. It drops the series of cables from
// the instances of the scene "older", as exporters had none before.
func startPrometheus(t *testing.T, rules string, targets map[string]string) prometheus {
	t.Helper()
	config := `
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [rules.yml]
scrape_configs:
  - job_name: madstack
    metric_relabel_configs: [{action: drop, source_labels: [instance, __name__], regex: "older/.*;madstack_cable_.*"}]
    static_configs:
`
	for instance, address := range targets {
		config += fmt.Sprintf("      - {targets: [%q], labels: {instance: %q}}\n", address, instance)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"config.yml": config, "rules.yml": rules} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	address := startListener(t, `"Listening on" address=`, "prometheus", "--web.listen-address=127.0.0.1:0",
		"--config.file="+filepath.Join(dir, "config.yml"), "--storage.tsdb.path="+filepath.Join(dir, "data"))
	awaitSM(t, "Prometheus to be ready", func() bool { return strings.Contains(httpBody(t, "http://"+address+"/-/ready"), "Ready") })
	return prometheus(address)
}

// hastenedRules returns the shipped rules with a minute's wait or age cut to 1.5 s, and the names of their alerts.
func hastenedRules(t *testing.T) (rules string, alerts []string) {
	t.Helper()
	const speedup = 40
	file, err := os.ReadFile("../deploy/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	rules = regexp.MustCompile(`_age_seconds > \d+`).ReplaceAllString(string(file), fmt.Sprintf("$0 / %d", speedup))
	rules = regexp.MustCompile(`for: \w+`).ReplaceAllStringFunc(rules, func(line string) string {
		wait, err := time.ParseDuration(strings.TrimPrefix(line, "for: "))
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("for: %dms", (wait / speedup).Milliseconds())
	})
	for _, match := range regexp.MustCompile(`\balert: (\S+)`).FindAllStringSubmatch(rules, -1) {
		alerts = append(alerts, match[1])
	}
	return rules, alerts
}

// query returns the labels of each series for which an expression is now a number.
func (p prometheus) query(t *testing.T, expression string) (series []map[string]string) {
	t.Helper()
	var answer struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any // the time, and the value as text
			}
		}
	}
	body := httpBody(t, "http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(expression))
	if err := json.Unmarshal([]byte(body), &answer); err != nil || answer.Error != "" {
		t.Fatalf("%s: %s", expression, body)
	}
	for _, result := range answer.Data.Result {
		if value := result.Value[1]; value != "NaN" && value != "+Inf" {
			series = append(series, result.Metric)
		}
	}
	return series
}

// alerts has a sorted line for each alert that is pending, or has ever fired.
func (p prometheus) alerts(t *testing.T) (lines []string) {
	t.Helper()
	for _, labels := range p.query(t, `ALERTS{alertstate="pending"} or last_over_time(ALERTS{alertstate="firing"}[1h])`) {
		var words []string
		for _, name := range []string{"instance", "alertstate", "alertname", "stage", "problem", "name", "port", "peer_name"} {
			if value := labels[name]; value != "" {
				words = append(words, value)
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	return lines
}
