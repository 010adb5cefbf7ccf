package lab

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// An OpenSMConfig says how to run OpenSM. Choose its node with [Subnet.On].
type OpenSMConfig struct {
	// Args are more arguments, such as "--lmc", "2".
	Args []string
	// Partitions is the text of partitions.conf. By default every port is a
	// full member of the default partition, which has an IPoIB group.
	Partitions string
	// CacheDir is where it keeps guid2lid: a new directory by default.
	CacheDir string
	// Plain uses Debian's ibsim-run, which has no RMPP and so cuts tables to one packet.
	Plain bool
}

// An OpenSM is a subnet manager on a [Subnet]. It sweeps only when a trap arrives.
type OpenSM struct {
	subnet  *Subnet
	config  OpenSMConfig
	dir     string
	process *process // nil while stopped
}

// StartOpenSM is [Subnet.StartOpenSMWith] with only arguments to set.
func (s *Subnet) StartOpenSM(args ...string) *OpenSM {
	s.t.Helper()
	return s.StartOpenSMWith(OpenSMConfig{Args: args})
}

// StartOpenSMWith runs OpenSM, and waits until it has brought the subnet up or is a standby.
func (s *Subnet) StartOpenSMWith(config OpenSMConfig) *OpenSM {
	s.t.Helper()
	sm := &OpenSM{subnet: s, config: config, dir: s.t.TempDir()}
	partitions := cmp.Or(config.Partitions, "Default=0x7fff,ipoib,rate=2,mtu=3:ALL=full;")
	check(s.t, os.WriteFile(sm.path("partitions"), []byte(partitions+"\n"), 0o600))
	s.t.Cleanup(sm.Stop)
	sm.Restart()
	return sm
}

// Restart stops OpenSM if it is running, and starts it with a new log and its old LID cache.
func (sm *OpenSM) Restart() {
	s, t := sm.subnet, sm.subnet.t
	t.Helper()
	sm.Stop()
	Need(t, "opensm")
	var wrapper string
	env := append(s.environ(), "OSM_TMP_DIR="+sm.dir, "OSM_CACHE_DIR="+cmp.Or(sm.config.CacheDir, sm.dir))
	if sm.config.Plain {
		Need(t, "ibsim-run")
		wrapper, _ = find("ibsim-run") // Need has found it
	} else {
		// ibsim-run needs no such setting, and with it OpenSM crashes on a subnet that is already up.
		wrapper, env = s.stock("opensm"), append(env, "SIM_SET_ISSM=1")
	}
	program, _ := find("opensm")
	log := sm.path("log")
	check(t, os.RemoveAll(log))
	const flushLog = "-d2"
	cmd := exec.Command(wrapper, append([]string{program, flushLog, "-s", "0", "-P", sm.path("partitions"), "-f", log}, sm.config.Args...)...)
	cmd.Dir = sm.dir // ibsim-run builds a false sysfs there
	cmd.Env = env
	sm.process = start(t, cmd, sm.path("output"))
	sm.process.await(t, "the subnet was up", log, func(text string) bool {
		return strings.Contains(text, "SUBNET UP") || strings.Contains(text, "Entering STANDBY state")
	})
}

// Stop ends OpenSM and frees its slot in the simulator. The ports keep their LIDs.
func (sm *OpenSM) Stop() {
	s, p := sm.subnet, sm.process
	if p == nil {
		return
	}
	sm.process = nil
	if s.ibsim == nil {
		p.end(syscall.SIGTERM) // slower, but with no console only OpenSM can free its slot
		return
	}
	p.end(os.Kill)
	select {
	case <-s.ibsim.exited:
	default:
		client := regexp.MustCompile(fmt.Sprintf(`Client (\d+): pid %d `, p.cmd.Process.Pid))
		if match := client.FindStringSubmatch(s.Console("Attached")); match != nil {
			s.Console("X " + match[1])
		}
	}
}

// Log returns what OpenSM has logged since it last started.
func (sm *OpenSM) Log() string { return contents(sm.path("log")) }

func (sm *OpenSM) path(name string) string { return filepath.Join(sm.dir, name) }

// PID returns the process of a running OpenSM, so that its use of the CPU can be read.
func (sm *OpenSM) PID() int { return sm.process.cmd.Process.Pid }
