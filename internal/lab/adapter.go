package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// An Adapter is a node of a [Subnet] that the kernel of a [Guest] has as an
// InfiniBand device. Programs reach it through /dev/infiniband.
type Adapter struct {
	// Name is that of the device, and of the node.
	Name string

	subnet *Subnet
	bridge *process
}

// A Restriction makes an [Adapter] less capable, in a way that real ones are.
type Restriction string

const (
	// VirtualFunction refuses every SMP.
	VirtualFunction Restriction = "vf=1"
	// NeedsGRH refuses to send a packet without a GRH.
	NeedsGRH Restriction = "grh=1"
)

// Plug gives a node to the kernel until the test ends. It works only in a
// [Guest] with InfiniBand, and takes two of ibsim's ten client slots.
func (s *Subnet) Plug(node string, restrictions ...Restriction) *Adapter {
	s.t.Helper()
	if !InGuest() {
		s.t.Fatal("only a guest's kernel can be cabled to ibsim")
	}
	cmd := exec.Command("bridge", node)
	for _, r := range restrictions {
		cmd.Args = append(cmd.Args, string(r))
	}
	cmd.Env = s.environ()
	a := &Adapter{Name: node, subnet: s, bridge: start(s.t, cmd, filepath.Join(s.t.TempDir(), "bridge"))}
	s.t.Cleanup(a.Unplug)
	a.bridge.await(s.t, "the adapter existed", a.bridge.output, func(text string) bool { return strings.Contains(text, "plugged") })
	return a
}

// Unplug removes the device from the kernel. The node stays in the subnet.
func (a *Adapter) Unplug() { a.bridge.end(syscall.SIGTERM) }

// AwaitActive waits until the kernel has seen that the port is active.
func (a *Adapter) AwaitActive() {
	a.subnet.t.Helper()
	a.bridge.await(a.subnet.t, "the port was active", a.sysfs("ports/1/state"), func(text string) bool { return strings.Contains(text, "ACTIVE") })
}

// GRHs returns the GIDs that the kernel has sent to, by LID in decimal.
func (a *Adapter) GRHs() map[string][]string {
	gids := map[string][]string{}
	for line := range strings.Lines(contents(a.bridge.output)) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "grh" {
			gids[words[1]] = append(gids[words[1]], words[2])
		}
	}
	return gids
}

// StartOpenSM runs OpenSM on the adapter with its default settings, and waits
// until the subnet is up. It ends with the test, or when stop is called.
func (a *Adapter) StartOpenSM() (stop func()) {
	t := a.subnet.t
	t.Helper()
	dir := t.TempDir()
	log := filepath.Join(dir, "log")
	guid := "0x" + strings.NewReplacer(":", "", "\n", "").Replace(contents(a.sysfs("node_guid"))) // the port's too
	const flushLog = "-d2"
	cmd := exec.Command("opensm", flushLog, "-f", log, "-g", guid)
	cmd.Env = append(os.Environ(), "OSM_TMP_DIR="+dir, "OSM_CACHE_DIR="+dir)
	sm := start(t, cmd, filepath.Join(dir, "output"))
	stop = func() { sm.end(os.Kill) }
	t.Cleanup(stop)
	sm.await(t, "the subnet was up", log, func(text string) bool { return strings.Contains(text, "SUBNET UP") })
	return stop
}

func (a *Adapter) sysfs(name string) string {
	return filepath.Join("/sys/class/infiniband", a.Name, name)
}
