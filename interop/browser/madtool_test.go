//go:build interop

package browser

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/internal/lab"
)

// A server is a running "madtool web".
type server struct {
	address, url string
	kill         func()
}

var readyLine = regexp.MustCompile(`ready url=(http://(127\.0\.0\.1:\d+)/)`)

// serve starts "madtool web" on a free port, and waits for its first reading.
func serve(t testing.TB, args ...string) server {
	t.Helper()
	lab.Need(t, "chromium")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd := lab.Command(t, lab.Madtool(t), slices.Concat([]string{"web", "--node-name-map=", "--listen=127.0.0.1:0"}, args)...)
	cmd.Stderr = log
	check(t, cmd.Start())
	kill := sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	for deadline := time.Now().Add(4 * patience); ; time.Sleep(10 * time.Millisecond) {
		said, err := os.ReadFile(log.Name())
		check(t, err)
		if match := readyLine.FindStringSubmatch(string(said)); match != nil {
			return server{address: match[2], url: match[1], kill: kill}
		}
		if time.Now().After(deadline) {
			t.Fatalf("madtool web is not ready:\n%s", said)
		}
	}
}

// follow serves a fabric that the test can still change, and sweeps it often.
func follow(t *testing.T, f *sim.Fabric, args ...string) server {
	t.Helper()
	lab.Need(t, "chromium")
	name := lab.UniqueName()
	_, err := f.Serve(name)
	check(t, err)
	return serve(t, append(args, "--ibsim", name, "--interval=500ms")...)
}

// openDemo shows the demo, which is not swept again while the test clicks about.
func openDemo(t *testing.T) *tab {
	t.Helper()
	b := newTab(t, serve(t, "--sim=demo", "--interval=1h").url)
	b.load("")
	b.see(heading("Low light")) // the modules come with the second sweep
	return b
}

// savePage returns the URL of the file that "check -o html" writes about a fabric with findings.
func savePage(t *testing.T, target string) string {
	t.Helper()
	result := lab.Run(t, lab.Command(t, lab.Madtool(t), target, "--node-name-map=", "check", "--routes", "--cables", "-o", "html"))
	if result.Stdout == "" {
		t.Fatalf("check -o html: %+v", result)
	}
	path := filepath.Join(t.TempDir(), "fabric.html")
	check(t, os.WriteFile(path, []byte(result.Stdout), 0o600))
	return "file://" + path
}
