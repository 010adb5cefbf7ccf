//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/internal/lab"
)

const slurmConf = `ClusterName=t
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=nobody
AuthType=auth/none
CredType=cred/none
StateSaveLocation=%[1]s/state
SlurmctldPidFile=%[1]s/pid
MailProg=/bin/true
SlurmdTimeout=0
TopologyPlugin=topology/tree
NodeName=%[2]s State=FUTURE
PartitionName=p Nodes=ALL
`

// showTopology runs in namespaces of its own, as this slurmctld trusts everyone. It ends with the shell.
// The second address is for getaddrinfo, which sees no IPv4 in 127.0.0.1 alone.
const showTopology = `set -e
PATH=$PATH:/usr/sbin
ip link set lo up
ip address add 127.0.0.2/8 dev lo
slurmctld -D >&2 &
until [ -n "$(ss -Hltn)" ]; do kill -0 $!; sleep 0.05; done
scontrol show topology`

var (
	slurmSwitch    = regexp.MustCompile(`(?m)^SwitchName=(\S+) Level=(\d+) LinkSpeed=\d+ Nodes=(\S+)`)
	slurmComplaint = regexp.MustCompile(`(?im)^.*(fatal|error|warning).*(switch|topolog|hostlist|hostname).*$`)
)

// askSlurmctld returns the hosts below each switch, as "LEVEL HOSTLIST", and what Slurm has against the file.
func askSlurmctld(t *testing.T, topology, nodes string) (switches, complaints []string) {
	t.Helper()
	lab.Need(t, "slurmctld", "scontrol", "unshare", "ip")
	dir := t.TempDir()
	for name, text := range map[string]string{"slurm.conf": fmt.Sprintf(slurmConf, dir, nodes), "topology.conf": topology} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := lab.Command(t, "unshare", "--map-user=nobody", "--map-group=nogroup", "--keep-caps", "--net", "--pid", "--kill-child", "sh", "-c", showTopology)
	cmd.Env = append(os.Environ(), "SLURM_CONF="+filepath.Join(dir, "slurm.conf"))
	result := lab.Run(t, cmd)
	if result.ExitCode != 0 {
		t.Fatalf("exit %d:\n%s\nwith\n%s", result.ExitCode, result.Stderr, topology)
	}
	for _, match := range slurmSwitch.FindAllStringSubmatch(result.Stdout, -1) {
		names, err := hosts.Expand(match[3])
		if err != nil {
			t.Fatal(err)
		}
		switches = append(switches, match[2]+" "+hosts.Fold(names))
	}
	slices.Sort(switches)
	return switches, slurmComplaint.FindAllString(result.Stderr, -1)
}

// railedNet returns two pods of two racks. Host rRnH has a cable to each of its rack's four leaves.
// The first leaf of each rack has an odd name, and that of the first has two odd hosts too.
func railedNet() string {
	var nodes []string
	cables := map[string][]string{}
	connect := func(ends ...string) {
		ports := []int{len(cables[ends[0]]) + 1, len(cables[ends[1]]) + 1}
		for i, end := range ends {
			if cables[end] == nil {
				nodes = append(nodes, end)
			}
			cables[end] = append(cables[end], fmt.Sprintf("[%d] %q[%d]\n", ports[i], ends[1-i], ports[1-i]))
		}
	}
	odd := []string{"a Nodes=r1n1", "a,b=c", "a" + strings.Repeat("9", 25), "a" + strings.Repeat("9", 18)}
	for rack := range 4 {
		for rail := range 4 {
			leaf := fmt.Sprintf("leaf%d-%d", rack, rail)
			if rail == 0 {
				leaf = odd[rack]
			}
			for host := 1; host <= 3; host++ {
				connect(fmt.Sprintf("r%dn%d mlx5_%d", rack, host, rail), leaf)
			}
			connect(leaf, fmt.Sprint("spine", rack/2))
		}
	}
	connect("r3n1,r2n1 mlx5_0", odd[0])
	connect("io-1.a_b mlx5_0 Switches=x", odd[0])
	connect("spine0", "core")
	connect("spine1", "core")
	var b strings.Builder
	for _, name := range nodes {
		kind := "Switch"
		if strings.Contains(name, "mlx5") {
			kind = "Hca"
		}
		fmt.Fprintf(&b, "%s %d %q\n%s\n", kind, len(cables[name]), name, strings.Join(cables[name], ""))
	}
	return b.String()
}

func TestSlurmctldAcceptsTheTree(t *testing.T) {
	subnet := lab.StartIbsim(t, saveTopo(t, railedNet()))
	discover := func(host string) string {
		t.Helper()
		result := runMadtool(t, subnet, "--host", host, "discover", "-o", "slurm")
		if result.ExitCode != 0 {
			t.Fatalf("exit %d: %s", result.ExitCode, result.Stderr)
		}
		return result.Stdout
	}
	topology := discover("r0n1 mlx5_0")
	const all = "io-1.a_b,r[0-3]n[1-3]"
	want := []string{
		"0 io-1.a_b,r0n[1-3]", "0 r1n[1-3]", "0 r2n[1-3]", "0 r3n[1-3]",
		"1 io-1.a_b,r[0-1]n[1-3]", "1 r[2-3]n[1-3]", "2 " + all,
	}
	switches, complaints := askSlurmctld(t, topology, all)
	if diff := cmp.Diff(want, switches); diff != "" || complaints != nil {
		t.Errorf("(-want +slurmctld)\n%s\n%q\nwith\n%s", diff, complaints, topology)
	}
	// Slurm starts though it does not know a host, and its complaints do reach this test.
	if _, complaints := askSlurmctld(t, topology, "r[0-3]n[1-3]"); len(complaints) != 1 || !strings.Contains(complaints[0], "io-1.a_b") {
		t.Errorf("about an unknown host, Slurm says %q", complaints)
	}

	if diff := cmp.Diff(topology, discover("r3n2 mlx5_3")); diff != "" {
		t.Errorf("from another port:\n%s", diff)
	}
	subnet.Console(`Unlink "r2n2 mlx5_1"[1]`)
	if diff := cmp.Diff(topology, discover("r0n1 mlx5_0")); diff != "" {
		t.Errorf("with a dead cable:\n%s", diff)
	}
}

func TestDownPortsAreThoseOfIblinkinfo(t *testing.T) {
	subnet := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	subnet.Console(`Unlink "leaf1-1"[3]`)
	var theirs []string
	name := ""
	for line := range strings.Lines(subnet.Stock("iblinkinfo", "--down").Stdout) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "Switch:") {
			name = strings.TrimSuffix(fields[2], ":")
		} else if port := regexp.MustCompile(`(\d+)\[.*Down/ *(\w+)`).FindStringSubmatch(line); port != nil {
			theirs = append(theirs, strings.Join([]string{name, port[1], port[2]}, " "))
		}
	}
	var ours []string
	for _, row := range strings.Split(strings.TrimSpace(runMadtool(t, subnet, "discover", "--down").Stdout), "\n")[1:] {
		fields := strings.Fields(row)
		ours = append(ours, strings.Join([]string{fields[1], fields[2], fields[4]}, " "))
	}
	slices.Sort(theirs)
	slices.Sort(ours)
	if diff := cmp.Diff(theirs, ours); diff != "" || !slices.Contains(ours, "leaf1-1 3 Polling") {
		t.Errorf("(-iblinkinfo +ours) of %q\n%s", ours, diff)
	}
}
