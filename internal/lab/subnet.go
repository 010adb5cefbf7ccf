package lab

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Subnet is a running simulator, seen from one of its nodes.
type Subnet struct {
	// Name is the prefix of the simulator's sockets.
	Name string

	t     testing.TB
	host  string
	ibsim *ibsim // nil if something else started the simulator
}

type ibsim struct {
	*process
	mu      sync.Mutex // held for a console command
	stdin   io.Writer
	console string // the file that takes its stdout
	seen    int    // how much of that file has been returned
}

const prompt = "sim> "

// UniqueName returns a socket prefix that no other simulator has.
func UniqueName() string { return "lab" + rand.Text()[:12] }

// StartIbsim runs ibsim on a net file, with no subnet manager.
func StartIbsim(t testing.TB, netFile string) *Subnet {
	t.Helper()
	Need(t, "ibsim")
	net, err := os.ReadFile(netFile)
	check(t, err)
	program, _ := find("ibsim") // Need has found it
	s, dir := Attach(t, UniqueName()), t.TempDir()
	sim := &ibsim{console: filepath.Join(dir, "console")}

	cmd := exec.Command(program, append(capacityFlags(string(net)), "-s", netFile)...)
	cmd.Env = s.environ()
	console, err := os.Create(sim.console)
	check(t, err)
	defer console.Close()
	cmd.Stdout = console
	sim.stdin, err = cmd.StdinPipe()
	check(t, err)
	sim.process = start(t, cmd, filepath.Join(dir, "stderr"))
	s.ibsim = sim
	t.Cleanup(s.Kill)

	sim.awaitPrompt(t)
	s.Console("") // the first prompt comes before the sockets are bound
	return s
}

var nodeLine = regexp.MustCompile(`(?m)^(Switch|Hca|Ca|Rt)[ \t]+(\d+)`)

// capacityFlags sizes ibsim's fixed tables for a net file.
func capacityFlags(net string) []string {
	nodes, switches, ports := 16, 16, 512 // room for a few that nodeLine does not see
	for _, match := range nodeLine.FindAllStringSubmatch(net, -1) {
		n, _ := strconv.Atoi(match[2]) // ibsim reports a bad count
		nodes, ports = nodes+1, ports+n+1
		if match[1] == "Switch" {
			switches++
		}
	}
	return []string{"-N", strconv.Itoa(nodes), "-S", strconv.Itoa(switches), "-P", strconv.Itoa(ports)}
}

// Attach returns a simulator that something else started. It has no console.
func Attach(t testing.TB, name string) *Subnet { return &Subnet{Name: name, t: t} }

// On returns the subnet as seen from the named node, where its tools and
// subnet managers then run. The default is the first node in the net file.
func (s *Subnet) On(host string) *Subnet {
	view := *s
	view.host = host
	return &view
}

// For returns the subnet for use in a subtest, which its failures then end.
func (s *Subnet) For(t testing.TB) *Subnet {
	view := *s
	view.t = t
	return &view
}

// Kill ends ibsim before the test does.
func (s *Subnet) Kill() { s.own().end(os.Kill) }

// Console runs one of ibsim's commands, such as `Unlink "leaf0-0"[1]`, `ReLink
// "leaf0-0"[1]` or `Attached`, and returns what it printed.
func (s *Subnet) Console(command string) string {
	s.t.Helper()
	sim := s.own()
	sim.mu.Lock()
	defer sim.mu.Unlock()
	_, err := fmt.Fprintln(sim.stdin, command)
	check(s.t, err)
	return sim.awaitPrompt(s.t)
}

func (s *Subnet) own() *ibsim {
	s.t.Helper()
	if s.ibsim == nil {
		s.t.Fatalf("simulator %s was not started by StartIbsim", s.Name)
	}
	return s.ibsim
}

func (sim *ibsim) awaitPrompt(t testing.TB) string {
	t.Helper()
	text := sim.await(t, "its prompt", sim.console, func(text string) bool {
		return len(text) > sim.seen && strings.HasSuffix(text, prompt)
	})
	fresh := text[sim.seen:]
	sim.seen = len(text)
	return strings.TrimSuffix(fresh, prompt)
}

// StockCommand returns a command that runs an unmodified libibumad program on
// the subnet, with RMPP and timeouts as a kernel would supply.
func (s *Subnet) StockCommand(tool string, args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := Command(s.t, s.stock(tool), append([]string{tool}, args...)...)
	cmd.Env = s.environ()
	return cmd
}

// Stock runs [Subnet.StockCommand] to its end.
func (s *Subnet) Stock(tool string, args ...string) Result {
	s.t.Helper()
	return Run(s.t, s.StockCommand(tool, args...))
}

// stock returns the script that runs tool.
func (s *Subnet) stock(tool string) string {
	s.t.Helper()
	Need(s.t, tool, "gcc", umadHeader)
	return File(s.t, "stock")
}

func (s *Subnet) environ() []string {
	var env []string
	for _, setting := range os.Environ() {
		if !strings.HasPrefix(setting, "SIM_") && !strings.HasPrefix(setting, "IBSIM_") {
			env = append(env, setting)
		}
	}
	if s.host != "" {
		env = append(env, "SIM_HOST="+s.host)
	}
	return append(env, "IBSIM_SOCKNAME="+s.Name)
}
