package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/metrics"
)

func ExampleExporter() {
	ctx := context.Background()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer subnet.Close()
	port, err := subnet.Attach("")
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(port, mad.Config{})
	defer service.Close()

	exporter, err := metrics.NewExporter(ctx, service, metrics.ExporterConfig{Fabric: "demo"})
	if err != nil {
		log.Fatal(err)
	}
	// A daemon would call exporter.Run and metrics.Serve instead.
	if err := exporter.Sweep(ctx); err != nil {
		log.Fatal(err)
	}
	page := httptest.NewRecorder()
	exporter.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "madstack_sa_up") {
			fmt.Print(line)
		}
	}
	// Output: madstack_sa_up{fabric="demo"} 1
}
