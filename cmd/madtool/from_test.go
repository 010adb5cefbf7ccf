package main

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// sameFromAFile has lines that must print the same live and --from a snapshot.
var sameFromAFile = []string{
	"check -o json", "check gpu[01-03] -o json", "check --routes -o json", "routes -o json",
	"cables -o json", "cables gpu07 leaf01/20", "inventory -o csv", "inventory leaf*", "check --cables", "check --cables gpu[06-07]",
	"counters -o json", "counters --errors", "counters gpu06", "counters 13 35", "counters --sort xmit_wait --top 3",
	"discover -o json", "discover -o dot", "discover gpu01",
	"discover --down -o json", "discover -o slurm", "discover -o slurm-block", "discover -o slurm-yaml", "discover -o k8s gpu*",
	"link disable leaf02/33-40 gpu07 --dry-run -o json", "link reset leaf04/7 --dry-run", "link set leaf04/7 --speed HDR --dry-run",
	"trace 1 20 -o json", "trace gpu01 gpu06", "trace 0,1 0,1,2",
	"partitions -o json", "partitions gpu01", "sms -o json", "reach gpu01 gpu06 --pkey 0x12 -o json",

	"sa nodes -o json", "sa ports -o json", "sa ports -w name=leaf04/7", "sa links -o json", "sa switches -o json",
	"sa lft -o json", "sa lft -w dlid=7", "sa sms -o json", "sa paths -o json", "sa paths gpu01 gpu06", "sa paths 1 2 -w mtu=1024",
	"--sm-key 1 sa pkeys -w name=gpu* -o json", "--sm-key 1 sa pkeys -w name=leaf01/0-2,32 -o json",

	"saquery", "saquery --list", "saquery -s", "saquery PIR", "saquery LR", "saquery SWIR", "saquery LFTR 2",
	"saquery SMIR", "saquery --src-to-dst 1:20", "saquery --smkey 1 PKTR 1",

	"smp NodeInfo 0", "smp NodeInfo 0,1,33", "smp NodeInfo 15", "smp NodeDescription gpu06:mlx5_2", "smp 0x11 2",
	"smp PortInfo 0", "smp PortInfo 20", "smp PortInfo 15 3", "smp PortInfo leaf01/32", "smp PortInfo leaf01/60", "smp PortInfo leaf01 99",
	"smp SwitchInfo leaf02", "smp SwitchInfo 1", "smp LinearFT 2", "smp PKeyTable 1", "smp PKeyTable 1 3", "smp PKeyTable 1 4",
	"smp PKeyTable leaf01/1", "smp SMInfo 1",
}

// beyondSnapshots has lines that ask for what no snapshot holds.
var beyondSnapshots = []string{
	"sa groups", "sa services", "sa subscriptions", "sa info", "sa mft", "sa sl2vl", "sa vlarb", "sa guids", "sa paths 1 ff12:401b:ffff::ffff:ffff",
	"saquery -g", "saquery SL2VL", "saquery CPI",
	"smp VLArbTable 2 1", "smp SLToVLTable 2", "smp MulticastFT 2", "smp GUIDInfo 1", "smp LinearFT 2 9", "smp NodeInfo 999",
}

// beyondTopologyFiles has lines that need more than the nodes and cables.
var beyondTopologyFiles = []string{
	"sa ports", "sa switches", "sa lft", "sa pkeys", "sa sms", "sa paths 1 2", "saquery PIR", "saquery -s",
	"smp PortInfo 2 1", "smp SwitchInfo 2", "smp LinearFT 2", "smp PKeyTable 1", "smp SMInfo 1",
	"partitions", "sms",
}

// needAFabric has lines that write, serve or measure.
var needAFabric = []string{
	"sm", "sim --listen unused", "exporter --state-dir unused", "ports", "bench paths", "counters --reset",
	"link disable leaf04/7", "link enable leaf04/7", "link reset leaf04/7", "link set leaf04/7 --width 2x",
	"sa join ff15::1", "sa leave ff15::1", "sa register 1 a", "sa unregister 1", "sa watch", "web --state-dir unused",
}

// needTwoReadings has lines that must print the same live and --from a snapshot with an interval.
var needTwoReadings = []string{"top", "top gpu[01-03] -o json", "top leaf04 --sort xmit_wait --top 3 -o csv"}

// aboutFiles has the commands that read or write files themselves, and have their own tests.
var aboutFiles = []string{"decode", "diff", "snapshot"}

// ownTraffic matches the counts that the commands' own MADs raise.
var ownTraffic = regexp.MustCompile(`(?i)((act(ivity_)?count|_bytes"|_packets")\W+)\d+`)

// savedSerial matches what a finding gains from a snapshot's registers, which a live check reads only with --cables.
var savedSerial = regexp.MustCompile(`; serial \\"\w+\\"`)

func saveDemo(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "demo.snap")
	new(trial).want(t.Context(), t, fmt.Sprintf("--sim demo snapshot %q", path), cli.ExitOK, "")
	return path
}

func TestReadingCommandsAnswerTheSameFromASnapshot(t *testing.T) {
	t.Parallel()
	synctest.Test(t, compareWithSnapshot) // where no time passes, so the demo's counters stand still
}

func compareWithSnapshot(t *testing.T) {
	path := saveDemo(t)
	for _, line := range sameFromAFile {
		var live, saved trial
		status := live.run(t.Context(), "--sim demo "+line)
		if status == cli.ExitUsage || live.stdout.Len() == 0 && status != cli.ExitFailed {
			t.Errorf("%s printed nothing: %s", line, &live.stderr)
		}
		if got := saved.run(t.Context(), fmt.Sprintf("--from %q %s", path, line)); got != status || !strings.Contains(saved.stderr.String(), "from a simulator") {
			t.Errorf("%s: exit %d, but %d live; stderr %q", line, got, status, &saved.stderr)
		}
		lines := func(tr *trial) []string {
			return strings.Split(ownTraffic.ReplaceAllString(tr.stdout.String(), "$1")+"\n(end)", "\n")
		}
		got, want := lines(&saved), lines(&live)
		for i := range min(len(got), len(want)) {
			if !strings.Contains(line, "--cables") {
				got[i] = savedSerial.ReplaceAllString(got[i], "")
			}
			if got[i] != want[i] {
				t.Errorf("%s: line %d is\n%s\nbut live\n%s", line, i+1, got[i], want[i])
				break
			}
		}
	}
}

func TestWhatAFileLacksIsAnError(t *testing.T) {
	t.Parallel()
	for path, lines := range map[string][]string{
		saveDemo(t):                        beyondSnapshots,
		releasedDir + "/aaae4d4/demo.topo": slices.Concat(beyondSnapshots, beyondTopologyFiles),
	} {
		for _, line := range lines {
			var tr trial
			status := tr.run(t.Context(), fmt.Sprintf("--from %q %s", path, line))
			if status == cli.ExitOK || tr.stdout.Len() > 0 || !strings.Contains(tr.stderr.String(), "the snapshot lacks ") {
				t.Errorf("%s from %s: exit %d, stdout %.200q, stderr %q", line, path, status, &tr.stdout, &tr.stderr)
			}
		}
	}
}

func TestCommandsThatNeedAFabricRefuseAFile(t *testing.T) {
	for _, line := range needAFabric {
		new(trial).want(t.Context(), t, "--from "+releasedDir+"/aaae4d4/demo.topo "+line, cli.ExitUsage, "--from")
	}
}

func TestEveryCommandIsTriedWithAFile(t *testing.T) {
	root := rootCommand(cli.New(io.Discard, io.Discard))
	tried := map[*cobra.Command]bool{}
	for _, line := range slices.Concat(sameFromAFile, beyondSnapshots, needAFabric, needTwoReadings, aboutFiles) {
		cmd, _, _ := root.Find(shellWords(line))
		tried[cmd] = true
	}
	for commands := root.Commands(); len(commands) > 0; commands = commands[1:] {
		if cmd := commands[0]; cmd.HasSubCommands() {
			commands = slices.Concat(commands, cmd.Commands())
		} else if !tried[cmd] && !cmd.Hidden {
			t.Errorf("%s is in none of this file's lists", cmd.CommandPath())
		}
	}
}

func TestAGapInAFileMakesATablePartial(t *testing.T) {
	t.Parallel()
	whole := saveDemo(t)
	for _, c := range []struct {
		line, lacks string
		item        snapshot.Item
		damage      func(leaf *snapshot.Node)
	}{
		{"sa lft", "forwarding table", snapshot.ItemForwarding, func(n *snapshot.Node) { n.Forwarding = nil }},
		{"sa paths 20", "a route", snapshot.ItemForwarding, func(n *snapshot.Node) { n.Forwarding = nil }},
		{"sa switches", "SwitchInfo", snapshot.ItemSwitchInfo, func(n *snapshot.Node) { n.Switch = nil }},
		{"sa ports", "PortInfo of port 1", snapshot.ItemPortInfo, func(n *snapshot.Node) { n.Port(1).Info = nil }},
		{"sa pkeys", "P_Key table of port 1", snapshot.ItemPKeys, func(n *snapshot.Node) { n.Port(1).PKeys = nil }},
		{"sa links", "the node behind port 1", snapshot.ItemNeighbour, func(n *snapshot.Node) { n.Port(1).Peer.Peer, n.Port(1).Peer = nil, nil }},
	} {
		s, path := must(snapshot.ReadFile(whole)), filepath.Join(t.TempDir(), "gap.snap")
		leaf := s.Origin.Peer.Node
		c.damage(leaf)
		s.Gaps = []snapshot.Gap{{Port: leaf.Port(1), Missing: c.item, Err: mad.ErrTimeout}}
		must(0, snapshot.WriteFile(path, s))
		var tr trial
		if tr.want(t.Context(), t, fmt.Sprintf("--from %q -o json %s", path, c.line), cli.ExitPartial, c.lacks); len(tr.jsonRows(t)) == 0 {
			t.Errorf("%s lost the rows that the file does hold", c.line)
		}
	}
}
