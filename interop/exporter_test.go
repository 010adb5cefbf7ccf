//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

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
	awaitSM(t, program+" to listen", func() bool {
		text, _ := os.ReadFile(log.Name())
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

func TestPrometheusScrapesTheExporter(t *testing.T) {
	lab.Need(t, "prometheus", "promtool")
	exporter := startListener(t, "ready url=http://", lab.Madtool(t),
		"--sim", "demo", "exporter", "--fabric", "demo", "--interval", "200ms", "--listen", "127.0.0.1:0")
	check := lab.Command(t, "promtool", "check", "metrics")
	check.Stdin = strings.NewReader(httpBody(t, "http://"+exporter+"/metrics"))
	if result := lab.Run(t, check); result != (lab.Result{}) {
		t.Errorf("promtool check metrics: %+v", result)
	}

	rules, err := filepath.Abs("../deploy/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: madstack, static_configs: [{targets: [%q]}]}]
`, rules, exporter)
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	server := startListener(t, `"Listening on" address=`, "prometheus", "--web.listen-address=127.0.0.1:0",
		"--config.file="+filepath.Join(dir, "config.yml"), "--storage.tsdb.path="+filepath.Join(dir, "data"))
	for _, query := range []string{
		`up == 1`,
		`madstack_sa_up{fabric="demo"} == 1`,
		`madstack_port_symbol_errors_total{name="gpu01 mlx5_0"} == 0`,
		`ALERTS{alertname="InfiniBandLinkErrors",port="7",peer_name="gpu07 mlx5_3"}`,
		`ALERTS{alertname="InfiniBandLinkSlow",port="35"}`,
	} {
		awaitSM(t, query, func() bool {
			return strings.Contains(httpBody(t, "http://"+server+"/api/v1/query?query="+url.QueryEscape(query)), `"value"`)
		})
	}
}

func TestAlertRulesFire(t *testing.T) {
	lab.Need(t, "promtool")
	if result := lab.Run(t, lab.Command(t, "promtool", "test", "rules", "../deploy/alerts_test.yml")); result.ExitCode != 0 {
		t.Errorf("promtool test rules:\n%s%s", result.Stdout, result.Stderr)
	}
}
