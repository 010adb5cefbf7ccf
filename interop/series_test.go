//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/metrics"
)

func TestTheLeanSeriesFollowACableInIbsim(t *testing.T) {
	subnet := lab.StartIbsim(t, lab.FatTree(t, 4, 4))
	subnet.StartOpenSM()
	service := madtest.NewService(t, dialRaw(t, subnet, "").Transport, mad.Config{})
	config := metrics.ExporterConfig{Fabric: "lab", Lean: true, StateDir: t.TempDir()}
	start := func() *metrics.Exporter {
		e, err := metrics.NewExporter(t.Context(), service, config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = e.Close() })
		return e
	}
	// await sweeps until the page has every line, as OpenSM may still be routing round a fault.
	await := func(e *metrics.Exporter, lines ...string) (page string) {
		t.Helper()
		for _, line := range lines {
			awaitSM(t, line, func() bool {
				w := httptest.NewRecorder()
				_ = e.Sweep(t.Context()) // the page shows a failure
				e.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
				page = w.Body.String()
				return strings.Contains(page, "\nmadstack_"+line+"\n")
			})
		}
		return page
	}

	e := start()
	subnet.Console(`PerformanceSet "leaf1-1"[2] PortCounters.SymbolErrorCounter=7`)
	page := await(e, `findings_complete{fabric="lab"} 1`, `findings{fabric="lab",severity="warning"} 1`)
	match := regexp.MustCompile(`cable_info\{(.*,port="2"),name="leaf1-1"`).FindStringSubmatch(page)
	if match == nil {
		t.Fatalf("no such cable:\n%s", page)
	}
	cable := "{" + match[1] + "} "
	await(e, "cable_errors_total"+cable+"0", "cable_state"+cable+"4")

	subnet.Console(`PerformanceSet "leaf1-1"[2] PortCounters.SymbolErrorCounter=9`)
	await(e, "cable_errors_total"+cable+"2")
	if result := subnet.Stock("ibqueryerrors", "--clear-errors"); !strings.Contains(result.Stdout, "SymbolErrorCounter == 9") {
		t.Fatalf("ibqueryerrors: %+v", result)
	}
	await(e, `findings{fabric="lab",severity="warning"} 0`, "cable_errors_total"+cable+"2")

	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	subnet.Console(`Unlink "leaf1-1"[2]`)
	await(start(), "cable_state"+cable+"1", `findings_by_problem{fabric="lab",problem="missing_host",severity="error"} 1`)
}
