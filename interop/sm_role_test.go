//go:build interop

package interop

import (
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/umad/ibsim"
)

// The managers run on lowGUID and highGUID, and are watched from bystander.
const lowGUID, highGUID, bystander = "node00000", "node00005", "node00002"

// startDefaultOpenSM restores the periodic sweep, which the lab turns off.
func startDefaultOpenSM(s *lab.Subnet, host string, args ...string) *lab.OpenSM {
	return s.On(host).StartOpenSM(append([]string{"-s", "10"}, args...)...)
}

// startLibrarySM runs a manager in the test's process.
func startLibrarySM(t *testing.T, s *lab.Subnet, host string, config sm.Config) *sm.Manager {
	t.Helper()
	link, err := ibsim.Dial(t.Context(), ibsim.Config{Name: s.Name, Host: host})
	if err != nil {
		t.Fatal(err)
	}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	manager, err := sm.Start(t.Context(), madtest.NewService(t, link, mad.Config{}), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := manager.Close(); err != nil {
			t.Error(err)
		}
	})
	return manager
}

var (
	ibaddrLID   = regexp.MustCompile(`LID start (\w+)`)
	sminfoReply = regexp.MustCompile(`sm guid (\w+),.* SMINFO_(\w+)`)
)

// askManager returns the GUID and state that sminfo shows for the manager on a host.
// With no host it asks the one that the bystander's SM LID names.
func askManager(s *lab.Subnet, host string) (guid, state string) {
	var args []string
	if host != "" {
		lid := ibaddrLID.FindStringSubmatch(s.On(host).Stock("ibaddr").Stdout)
		if lid == nil || lid[1] == "0x0" {
			return "", "without a LID"
		}
		args = lid[1:]
	}
	reply := sminfoReply.FindStringSubmatch(s.On(bystander).Stock("sminfo", args...).Stdout)
	if reply == nil {
		return "", "silent"
	}
	return reply[1], reply[2]
}

// awaitOneMaster waits until the two hosts' managers are master and standby,
// the subnet points to the master, and its SA answers. That must then last for two polls.
func awaitOneMaster(t *testing.T, s *lab.Subnet, master, standby string) {
	t.Helper()
	const want = "master MASTER, standby STANDBY, SM LID right true, SA answers true"
	describe := func() string {
		guid, masterState := askManager(s, master)
		_, standbyState := askManager(s, standby)
		named, _ := askManager(s, "")
		return fmt.Sprintf("master %s, standby %s, SM LID right %v, SA answers %v",
			masterState, standbyState, named == guid, s.On(bystander).Stock("saquery", "-c").ExitCode == 0)
	}
	deadline := time.Now().Add(20 * time.Second)
	for got := describe(); got != want; got = describe() {
		if time.Now().After(deadline) {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		time.Sleep(100 * time.Millisecond)
	}
	time.Sleep(2 * time.Second)
	if got := describe(); got != want {
		t.Fatalf("it did not last: %s", got)
	}
}

// inParallel runs tests that mostly wait, all at once whatever the number of CPUs.
func inParallel(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func TestOurSMAndOpenSMAgreeOnOneMaster(t *testing.T) {
	tests := map[string]func(*testing.T){}
	for _, c := range []struct {
		name                       string
		ours, theirs               string
		ourPriority, theirPriority int
		master, standby            string
	}{
		{"we win by priority", highGUID, lowGUID, 5, 0, highGUID, lowGUID},
		{"OpenSM wins by priority", lowGUID, highGUID, 0, 5, highGUID, lowGUID},
		{"we win by GUID", lowGUID, highGUID, 0, 0, lowGUID, highGUID},
		{"OpenSM wins by GUID", highGUID, lowGUID, 0, 0, lowGUID, highGUID},
	} {
		ours := func(t *testing.T, s *lab.Subnet) {
			log := startOurSM(t, s, c.ours, "--priority", strconv.Itoa(c.ourPriority))
			t.Cleanup(func() { // it would also win by an election, after a handover that it failed to take
				if strings.Contains(log(), "refused a Set") || strings.Contains(log(), "did not accept") {
					t.Error("a handover was refused")
				}
			})
		}
		theirs := func(_ *testing.T, s *lab.Subnet) {
			startDefaultOpenSM(s, c.theirs, "--priority", strconv.Itoa(c.theirPriority))
		}
		for order, starts := range map[string][]func(*testing.T, *lab.Subnet){"ours first": {ours, theirs}, "OpenSM first": {theirs, ours}} {
			tests[c.name+", "+order] = func(t *testing.T) {
				s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
				for _, start := range starts {
					start(t, s)
				}
				awaitOneMaster(t, s, c.master, c.standby)
			}
		}
	}
	inParallel(t, tests)
}

// OpenSM ignores a manager with another key, so only ours can prevent two masters.
func TestOurSMGivesWayToOpenSMWithAnotherKey(t *testing.T) {
	t.Parallel()
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	log := startOurSM(t, s, lowGUID, "--priority", "15")
	startDefaultOpenSM(s, highGUID, "--smkey", "7")
	awaitOneMaster(t, s, highGUID, lowGUID)
	if !strings.Contains(log(), "another SM_Key") {
		t.Error("the log does not name the cause")
	}
}

func TestOurSMTakesOverFromAKilledOpenSM(t *testing.T) {
	t.Parallel()
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	openSM := startDefaultOpenSM(s, lowGUID)
	lids := func() map[string]string {
		byGUID := map[string]string{}
		for _, node := range saqueryRecords(t, s, "NR") {
			byGUID[node["port_guid"]] = node["lid"]
		}
		return byGUID
	}
	before := lids()
	ours := startLibrarySM(t, s, highGUID, sm.Config{TakeoverAfter: 2 * time.Second})
	awaitSM(t, "OpenSM to list it", func() bool { return strings.Count(s.Stock("saquery", "SMIR").Stdout, "SMState") == 2 })
	if ours.State() != wire.SMStandby {
		t.Fatalf("beside OpenSM it is %v", ours.State())
	}
	openSM.Stop()
	awaitSM(t, "the takeover", func() bool { return ours.Subnet() != nil })
	if after := lids(); len(after) < 8 || !maps.Equal(before, after) {
		t.Errorf("LIDs went from %v to %v", before, after)
	}
}

func TestOurPausedMasterFindsThatAnotherTookOver(t *testing.T) {
	t.Parallel()
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	log, process := startOurSMProcess(t, s, lowGUID, "--sweep", "0")
	signal := func(which syscall.Signal) {
		if err := process.Signal(which); err != nil {
			t.Error(err)
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	other := startLibrarySM(t, s, highGUID, sm.Config{Priority: 1, TakeoverAfter: 3 * time.Second, SweepInterval: -1})
	if other.State() != wire.SMStandby {
		t.Errorf("beside a paused master it starts as %v", other.State())
	}
	awaitSM(t, "the takeover", func() bool { return other.Subnet() != nil })
	signal(syscall.SIGCONT)
	awaitOneMaster(t, s, highGUID, lowGUID)
	if !strings.Contains(log(), "was paused") {
		t.Error("it did not notice the pause")
	}
}
