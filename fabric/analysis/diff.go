package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A ChangeKind is a kind of [Change]. Its value is its name in madtool's output.
type ChangeKind string

// The kinds of change, in the order of a [Difference].
const (
	SwitchGone     ChangeKind = "missing_switch"
	HostGone       ChangeKind = "missing_host"
	CableGone      ChangeKind = "missing_cable"
	NodeReplaced   ChangeKind = "replaced"
	CableMoved     ChangeKind = "moved_cable"
	SwitchAdded    ChangeKind = "new_switch"
	HostAdded      ChangeKind = "new_host"
	CableAdded     ChangeKind = "new_cable"
	LinkSlower     ChangeKind = "slower_link"
	LinkFaster     ChangeKind = "faster_link"
	StateChanged   ChangeKind = "port_state"
	ManagerChanged ChangeKind = "manager"
	NameChanged    ChangeKind = "name"
	LIDChanged     ChangeKind = "lid"
	PKeysChanged   ChangeKind = "pkeys"
	RoutesChanged  ChangeKind = "routes"
	ErrorsCounted  ChangeKind = "errors"
	CountersReset  ChangeKind = "counters_reset"
	TrafficCounted ChangeKind = "traffic"
)

var changeOrder = []ChangeKind{
	SwitchGone, HostGone, CableGone, NodeReplaced, CableMoved, SwitchAdded, HostAdded, CableAdded, LinkSlower, LinkFaster,
	StateChanged, ManagerChanged, NameChanged, LIDChanged, PKeysChanged, RoutesChanged, ErrorsCounted, CountersReset, TrafficCounted,
}

// IsCounter reports whether k is about counters, which change in a fabric that is left alone.
func (k ChangeKind) IsCounter() bool {
	return k == ErrorsCounted || k == CountersReset || k == TrafficCounted
}

// A Change is one difference between two snapshots. One cause is one change, however many ports show it.
type Change struct {
	Kind ChangeKind
	// Port is where it is, or the first such place, and Peer the other end of that cable. They belong
	// to the earlier snapshot if they are gone, and otherwise to the later. Each may be nil.
	Port, Peer *snapshot.Port
	// Hosts names the hosts that it touches, each once.
	Hosts []string
	// Before and After are the two values, if there are just two: GUIDs, rates, states, names, LIDs or P_Keys.
	Before, After string
	// Detail is a phrase for people. It and the values may hold node descriptions, which are untrusted.
	Detail string

	// ends has the ports, of either snapshot, at which the change shows.
	ends []*snapshot.Port
	// extent says what came or went with a switch or a host.
	extent string
	// was is where Port's cable used to lead, if it has moved.
	was *snapshot.Port
	// swapWith is set for a swap, which is undone by exchanging the plugs in it and in Port.
	swapWith *snapshot.Port
}

// A Difference is what changed between two snapshots.
type Difference struct {
	// Changes is ordered by kind. It sums up the counters, and lists only the ports with the most errors.
	Changes []Change
	// Growth has every port whose counters both snapshots hold.
	Growth []PortGrowth
	// Uncompared has a phrase for each thing that one snapshot lacks. A lack of changes says nothing about these.
	Uncompared []string
}

// Changed reports whether anything but counters changed.
func (d Difference) Changed() bool {
	return slices.ContainsFunc(d.Changes, func(c Change) bool { return !c.Kind.IsCounter() })
}

// Diff returns what changed from one snapshot to a later one. Nodes are matched by
// GUID, or by name if one is a topology file that has none. What either
// did not read is never a change: see [Difference.Uncompared].
func Diff(before, after *snapshot.Snapshot) Difference {
	d := newDiffer(matchSnapshots(before, after), "the earlier snapshot", "the later snapshot")
	d.diffCabling()
	d.diffRates()
	d.diffStates()
	d.diffManagers()
	d.diffNames()
	d.diffLIDs()
	d.diffPKeys()
	d.diffRoutes()
	d.diffCounters()
	for _, who := range slices.Sorted(maps.Keys(d.lacking)) {
		d.leaveOut("%s, which %s", strings.Join(d.lacking[who], ", "), who)
	}
	slices.SortStableFunc(d.Changes, func(a, b Change) int {
		return cmp.Compare(slices.Index(changeOrder, a.Kind), slices.Index(changeOrder, b.Kind))
	})
	return d.Difference
}

// A differ holds one comparison.
type differ struct {
	*matching
	Difference
	// beforeName and afterName are what people call the two sides.
	beforeName, afterName string
	// hostOf has the host of each adapter of either snapshot that has one.
	hostOf map[*snapshot.Node]string
	// lacking has the parts that are not compared, by the words for who lacks them.
	lacking map[string][]string
}

func newDiffer(m *matching, beforeName, afterName string) *differ {
	d := &differ{matching: m, beforeName: beforeName, afterName: afterName, hostOf: map[*snapshot.Node]string{}, lacking: map[string][]string{}}
	// A plan may spell a host in another letter case than the host does.
	spellings := map[string]string{}
	for _, host := range slices.Concat(hosts.Infer(m.after).Hosts, hosts.Infer(m.before).Hosts) {
		key := strings.ToLower(host.Name)
		spellings[key] = cmp.Or(spellings[key], host.Name)
		for _, adapter := range host.Adapters {
			d.hostOf[adapter] = spellings[key]
		}
	}
	return d
}

// record adds a change at a port, which may be nil. It shows at ends, or else at the port's cable.
func (d *differ) record(c Change, port *snapshot.Port, ends ...*snapshot.Port) {
	if c.Port, c.ends = port, ends; port != nil {
		c.Peer = port.Peer
		if len(ends) == 0 {
			c.ends = endsOf(port)
		}
	}
	for _, p := range c.ends {
		if host := d.hostOf[p.Node]; host != "" {
			c.Hosts = append(c.Hosts, host)
		}
	}
	slices.Sort(c.Hosts)
	c.Hosts = slices.Compact(c.Hosts)
	d.Changes = append(d.Changes, c)
}

// endsOf returns the ports with their known peers.
func endsOf(ports ...*snapshot.Port) (ends []*snapshot.Port) {
	for _, p := range ports {
		if ends = append(ends, p); p.Peer != nil {
			ends = append(ends, p.Peer)
		}
	}
	return ends
}

func (d *differ) leaveOut(format string, args ...any) {
	d.Uncompared = append(d.Uncompared, fmt.Sprintf(format, args...))
}

// bothHave reports whether both snapshots pass a test, and otherwise notes which of them lacks what.
func (d *differ) bothHave(what string, has func(*snapshot.Snapshot) bool) bool {
	who := "both lack"
	switch before, after := has(d.before), has(d.after); {
	case before && after:
		return true
	case before:
		who = d.afterName + " lacks"
	case after:
		who = d.beforeName + " lacks"
	}
	d.lacking[who] = append(d.lacking[who], what)
	return false
}

func (d *differ) bothRead(what string, parts snapshot.Parts) bool {
	return d.bothHave(what, func(s *snapshot.Snapshot) bool { return s.Parts&parts != 0 })
}

// leaveOutUnread says of how many things something is in only one snapshot, or in neither.
func (d *differ) leaveOutUnread(what string, n int, noun string) {
	if n > 0 {
		d.leaveOut("%s of %s, not read both times", what, howMany(n, noun))
	}
}

// howMany counts things, as in "2 switches".
func howMany(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	case strings.HasSuffix(noun, "y"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
