//go:build interop

package interop

import (
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/metrics"
	"github.com/madstack/madstack/qp1/pm"
)

var seriesSets = []string{"full", "lean"}

// exporterScenes are what Prometheus watches, each with both sets of series.
var exporterScenes = []struct {
	name   string
	start  func(t *testing.T, set string) (address string)
	alerts []string // all that must fire, as prometheus.alerts writes them
}{
	{"healthy", startHealthy, nil},
	{"faulty", startFaulty, []string{
		"InfiniBandLinkSlow " + demoSwitch("spine01") + " 7 " + demoSwitch("leaf02"),
		"InfiniBandLinkSlow " + demoSwitch("leaf03") + " 6 gpu06 mlx5_2",
		"InfiniBandLinkErrors " + demoSwitch("leaf04") + " 7 gpu07 mlx5_3",
		"InfiniBandLinkErrors " + demoSwitch("leaf01") + " 1 gpu01 mlx5_0",
		"InfiniBandLinkFlapping " + demoSwitch("leaf01") + " 2 gpu02 mlx5_0",
		"InfiniBandCounterSaturated " + demoSwitch("leaf01") + " 3 gpu03 mlx5_0",
		"InfiniBandCounterSaturated " + demoSwitch("leaf01") + " 4 gpu04 mlx5_0",
		"InfiniBandCounterSaturated " + demoSwitch("leaf01") + " 5 gpu05 mlx5_0",
		"InfiniBandFinding down_link " + demoSwitch("leaf02") + " 2",
		"InfiniBandLinkDown " + demoSwitch("leaf02") + " 4 gpu04 mlx5_1",
		"InfiniBandLinkDown " + demoSwitch("spine01") + " 9 " + demoSwitch("leaf03"),
	}},
	{"lost-switch", startWithLostSwitch, []string{
		"InfiniBandCriticalFinding missing_switch core0-0 0",
		"InfiniBandLinkDown spine0-0 3 core0-0",
		"InfiniBandLinkDown spine1-0 3 core0-0",
		"InfiniBandLinkDown leaf1-0 4 spine1-1",
		"InfiniBandLinkDown leaf1-1 2 node00007",
	}},
	{"silent-host", startWithSilentHost, []string{
		"InfiniBandSweepIncomplete topology",
		"InfiniBandFinding silent_node leaf0-1 1",
	}},
	{"unmanaged", startUnmanaged, []string{
		"InfiniBandSADown",
		"InfiniBandNotOneMaster",
		"InfiniBandFindingsIncomplete", // no counter can be read
		"InfiniBandLinkDown leaf0-0 1 node00000",
		"InfiniBandLinkDown leaf0-0 2 spine0-0",
		"InfiniBandLinkDown spine0-0 2 core0-0",
	}},
	{"silent-port", startOnSilentPort, []string{"InfiniBandSweepFailing", "InfiniBandSADown"}},
	{"stuck", startStuck, []string{"InfiniBandSweepStale", "InfiniBandSASlow", "InfiniBandBufferHeld"}},
	{"lost-directory", startWithLostDirectory, []string{"InfiniBandStateNotSaved", "InfiniBandLinkDown leaf0-0 4 spine0-1"}},
	{"topology-file", startOnFile, []string{"InfiniBandFindingsIncomplete"}},
	{"older", startHealthy, []string{"InfiniBandCablesUnwatched"}},
	{"gone", startNothing, []string{"InfiniBandExporterDown"}},
}

func demoSwitch(name string) string { return "MF0;" + name + ":MQM9700/U1" }

func noErrors(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func smallTree(t *testing.T, radix int) *fabric.Topology {
	t.Helper()
	tree, err := fabric.FatTree(radix, radix/2)
	noErrors(t, err)
	return tree
}

// serveHardware returns the flag that attaches madtool to a subnet that the test can still change.
func serveHardware(t *testing.T, subnet *simtest.Subnet) string {
	t.Helper()
	name := lab.UniqueName()
	_, err := subnet.Serve(name)
	noErrors(t, err)
	return "--ibsim=" + name
}

// startExporter returns once madtool exporter has made its first sweep.
func startExporter(t *testing.T, target, set string, args ...string) string {
	t.Helper()
	return startListener(t, "ready url=http://", lab.Madtool(t), slices.Concat([]string{target, "--node-name-map=",
		"exporter", "--series", set, "--fabric", "test", "--interval", "500ms", "--listen", "127.0.0.1:0"}, args)...)
}

// startHealthy has traffic, and counts from long ago that no longer grow.
func startHealthy(t *testing.T, set string) string {
	subnet := simtest.Start(t, smallTree(t, 4))
	noErrors(t,
		subnet.SetCounterRate("leaf0-0", 1, pm.XmitBytes, 1e9),
		subnet.SetCounter("leaf0-0", 1, pm.SymbolErrors, 40),
		subnet.SetCounter("leaf0-0", 1, pm.LinkDowned, 5))
	return startExporter(t, serveHardware(t, subnet), set)
}

// startFaulty adds to the demo's faults. Most show at both ends of a cable.
func startFaulty(t *testing.T, set string) string {
	const limit = math.MaxUint64
	subnet := simtest.Start(t, sim.Demo())
	noErrors(t,
		subnet.PlantDemoCounters(),
		subnet.SetCounterRate("leaf01", 1, pm.SymbolErrors, 2), subnet.SetCounterRate("gpu01 mlx5_0", 1, pm.RcvErrors, 2),
		subnet.SetCounterRate("leaf01", 2, pm.LinkDowned, 1), subnet.SetCounterRate("gpu02 mlx5_0", 1, pm.LinkDowned, 1),
		subnet.SetCounter("leaf01", 3, pm.SymbolErrors, limit), subnet.SetCounter("gpu03 mlx5_0", 1, pm.SymbolErrors, limit),
		subnet.SetCounter("leaf01", 4, pm.SymbolErrors, limit),
		subnet.SetCounter("gpu05 mlx5_0", 1, pm.SymbolErrors, limit),
		subnet.SetCounterRate("leaf01", 6, pm.XmitDiscards, 2),
		subnet.LinkDown("leaf02", 2)) // the exporter never sees this cable, so only check's rules can miss it
	address := startExporter(t, serveHardware(t, subnet), set)
	noErrors(t, subnet.LinkDown("leaf02", 4), subnet.LinkDown("leaf03", 33))
	return address
}

// startWithLostSwitch starts after a switch, an uplink and a host have gone, as a restarted exporter would.
func startWithLostSwitch(t *testing.T, set string) string {
	subnet := simtest.Start(t, smallTree(t, 4))
	served, baseline := serveHardware(t, subnet), filepath.Join(t.TempDir(), "good.snap")
	if result := lab.Run(t, lab.Command(t, lab.Madtool(t), served, "--node-name-map=", "snapshot", baseline)); result.ExitCode != 0 {
		t.Fatalf("madtool snapshot: %+v", result)
	}
	noErrors(t, subnet.LinkDown("core0-0", 1), subnet.LinkDown("core0-0", 2), subnet.LinkDown("leaf1-0", 4), subnet.LinkDown("leaf1-1", 2))
	return startExporter(t, served, set, "--against", baseline)
}

func startWithSilentHost(t *testing.T, set string) string {
	subnet := simtest.Start(t, smallTree(t, 4))
	address := startExporter(t, serveHardware(t, subnet), set, "--retries", "1")
	noErrors(t, subnet.Silence("node00002", true))
	return address
}

func startUnmanaged(t *testing.T, set string) string {
	return startExporter(t, serveHardware(t, simtest.New(t, smallTree(t, 2))), set)
}

func startOnSilentPort(t *testing.T, set string) string {
	subnet := simtest.Start(t, smallTree(t, 2))
	address := startExporter(t, serveHardware(t, subnet), set, "--retries", "1")
	noErrors(t, subnet.Silence("node00000", true))
	return address
}

// startWithLostDirectory loses a cable too, so that there is something to save.
func startWithLostDirectory(t *testing.T, set string) string {
	subnet, dir := simtest.Start(t, smallTree(t, 4)), filepath.Join(t.TempDir(), "state")
	address := startExporter(t, serveHardware(t, subnet), set, "--state-dir", dir)
	noErrors(t, os.Rename(dir, dir+".moved"), subnet.LinkDown("leaf0-0", 4))
	return address
}

// startOnFile serves cabling alone, on which most of check's rules cannot run.
func startOnFile(t *testing.T, set string) string {
	return startExporter(t, "--from="+lab.FatTree(t, 4, 2), set)
}

// startStuck runs the exporter in this process, where it can be made to leak a buffer and to stop after one sweep.
func startStuck(t *testing.T, set string) string {
	transport, err := simtest.Start(t, smallTree(t, 2)).Attach("")
	noErrors(t, err)
	service := madtest.NewService(t, slowSA{transport}, mad.Config{})
	leaked, err := service.Pool().Get(mad.Size)
	noErrors(t, err)
	t.Cleanup(func() { leaked.Release() })
	exporter, err := metrics.NewExporter(t.Context(), service, metrics.ExporterConfig{Lean: set == "lean"})
	noErrors(t, err)
	noErrors(t, exporter.Sweep(t.Context()))
	return serveHTTP(t, exporter)
}

func startNothing(t *testing.T, _ string) string { return serveHTTP(t, http.NotFoundHandler()) }

func serveHTTP(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// slowSA holds up each request to the SA.
type slowSA struct{ mad.Transport }

func (s slowSA) Send(packets []mad.Packet) (int, error) {
	if slices.ContainsFunc(packets, func(p mad.Packet) bool { return mad.Class(p.Data[1]) == mad.ClassSA }) {
		time.Sleep(600 * time.Millisecond)
	}
	return s.Transport.Send(packets)
}
