package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
)

// These bound the timeline, in memory and on disk.
const (
	maxEvents      = 2000
	maxErrorEvents = 500 // of those, so that noisy cables do not push out the changes
	maxAlike       = 20  // of one kind in one sweep; one more event counts the rest
	maxHosts       = 200 // bytes of a hostlist
	maxName        = 100 // bytes
	maxDetail      = 400 // bytes
	// repeatWithin is how soon an event must recur to be counted in one row with the earlier.
	repeatWithin = time.Hour
)

// A Kind is a kind of [Event]: an [analysis.ChangeKind], an [analysis.Problem], or one of the monitor's own.
type Kind string

// The monitor's own kinds of event.
const (
	Started      Kind = "started"
	FabricSilent Kind = "fabric_silent"
	FabricBack   Kind = "fabric_back"
	NodeBack     Kind = "node_back"
	NewBaseline  Kind = "new_baseline"
	DamagedFile  Kind = "damaged_file"
)

// An Event is a row of the timeline. It refers to no snapshot, and its JSON is part of the state directory's format.
// All its text is untrusted.
type Event struct {
	// Time is when a sweep saw it. It happened since the sweep before.
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Severity is 0 for what does no harm.
	Severity analysis.Severity `json:"severity,omitzero"`
	// Port is where it is, and Peer the other end of that cable. Each may be zero.
	Port Place `json:"port,omitzero"`
	Peer Place `json:"peer,omitzero"`
	// Hosts is a hostlist of the hosts that it touches, which is cut short if it is long.
	Hosts  string `json:"hosts,omitzero"`
	Detail string `json:"detail,omitzero"`
	// Repeats counts the like events that this one has replaced, and First is the time of the first.
	Repeats int       `json:"repeats,omitzero"`
	First   time.Time `json:"first,omitzero"`
}

// A Place is a port, or with Number 0 a switch, under the name that its node had then.
type Place struct {
	Node   mad.GUID `json:"guid"`
	Number uint8    `json:"number"`
	Name   string   `json:"name"`
	Switch bool     `json:"switch,omitzero"`
}

func placeOf(p *snapshot.Port) Place {
	if p == nil {
		return Place{}
	}
	return Place{p.Node.Info.NodeGUID, p.Number, hosts.ShortName(p.Node), p.Node.IsSwitch()}
}

var severities = map[analysis.ChangeKind]analysis.Severity{
	analysis.SwitchGone: analysis.Error, analysis.HostGone: analysis.Error, analysis.CableGone: analysis.Error,
	analysis.NodeReplaced: analysis.Warning, analysis.CableMoved: analysis.Warning, analysis.LinkSlower: analysis.Warning,
	analysis.ErrorsCounted: analysis.Warning, analysis.ManagerChanged: analysis.Note, analysis.StateChanged: analysis.Note,
}

func eventsOf(changes []analysis.Change, now time.Time) (events []Event) {
	for _, c := range changes {
		if c.Kind != analysis.TrafficCounted {
			events = append(events, Event{
				Time: now, Kind: Kind(c.Kind), Severity: severities[c.Kind],
				Port: placeOf(c.Port), Peer: placeOf(c.Peer), Hosts: hosts.Fold(c.Hosts), Detail: c.Detail,
			})
		}
	}
	return events
}

// unlikeChanges has the problems whose start no [analysis.Change] tells, with the parts that show them.
var unlikeChanges = map[analysis.Problem]snapshot.Parts{
	analysis.SilentNode: 0, analysis.DuplicateGUID: 0, analysis.DuplicateLID: 0, analysis.SilentManager: snapshot.Managers,
	analysis.HighBER: snapshot.Registers, analysis.LowLight: snapshot.Registers,
	analysis.HotModule: snapshot.Registers, analysis.FailedFan: snapshot.Registers,
}

// newFaults returns such findings as have appeared since a report on a snapshot that had the given parts.
func newFaults(before, after analysis.Report, had snapshot.Parts, now time.Time) (events []Event) {
	type key struct {
		analysis.Problem
		port portid.ID
	}
	old := map[key]bool{}
	for _, f := range before.Findings {
		if f.Port != nil {
			old[key{f.Problem, portid.Of(f.Port)}] = true
		}
	}
	for _, f := range after.Findings {
		if needs, told := unlikeChanges[f.Problem]; told && had.Has(needs) && f.Port != nil && !old[key{f.Problem, portid.Of(f.Port)}] {
			events = append(events, Event{
				Time: now, Kind: Kind(f.Problem), Severity: f.Severity,
				Port: placeOf(f.Port), Peer: placeOf(f.Peer), Hosts: hosts.Fold(f.Hosts), Detail: f.Detail,
			})
		}
	}
	return events
}

// nodesBack returns an event for each node that was silent in one state and answers in the next.
// The end of its finding is not enough: its link may have gone down, or another silent node may hide it.
func nodesBack(before, after *State, now time.Time) (events []Event) {
	was := silences(before)
	if len(was) == 0 {
		return nil
	}
	nodes, skip := portid.NewIndex(after.Snapshot), map[*snapshot.Node]bool{}
	for _, s := range silences(after) {
		skip[s.port.Node] = skip[s.port.Node] || !s.behind
	}
	for _, s := range was {
		p := nodes.Port(portid.Of(s.port))
		if p != nil && s.behind {
			p = p.Peer
		}
		if p == nil || skip[p.Node] {
			continue
		}
		if skip[p.Node] = true; p.Node.IsSwitch() {
			p = &p.Node.Ports[0]
		}
		events = append(events, Event{Time: now, Kind: NodeBack, Port: placeOf(p)})
	}
	return events
}

// A silence is that of a port's own node, or of the node behind it.
type silence struct {
	port   *snapshot.Port
	behind bool
}

func silences(state *State) (all []silence) {
	behind := map[*snapshot.Port]bool{}
	for _, gap := range state.Snapshot.Gaps {
		behind[gap.Port] = behind[gap.Port] || gap.Missing == snapshot.ItemNeighbour
	}
	for _, f := range state.Report.Findings {
		if f.Problem == analysis.SilentNode && f.Port != nil {
			all = append(all, silence{f.Port, behind[f.Port]})
		}
	}
	return all
}

// A timeline has the oldest event first.
type timeline []Event

// add returns t with the events of one sweep. It returns t itself if they say nothing new.
func (t timeline) add(events ...Event) timeline {
	next := slices.Clip(t)
	for _, e := range foldAlike(events) {
		e = e.bounded()
		i := len(next) - 1
		for i >= 0 && !e.repeats(next[i]) {
			i--
		}
		switch {
		case i < 0, e.Kind == Started && i < len(next)-1: // each run begins what it saw, and only a loop of crashes is one row
			next = append(next, e)
		case !analysis.ChangeKind(e.Kind).IsCounter(): // a cable that counts errors all day gets a row an hour
			e.Repeats, e.First = next[i].Repeats+1, cmp.Or(next[i].First, next[i].Time)
			next = slices.Concat(next[:i], next[i+1:], timeline{e})
		}
	}
	return next.trim()
}

// repeats reports whether e is earlier once more, as when a link flaps.
func (e Event) repeats(earlier Event) bool {
	return e.Kind == earlier.Kind && e.Port == earlier.Port && e.Time.Sub(earlier.Time) < repeatWithin &&
		(analysis.ChangeKind(e.Kind).IsCounter() || e.Peer == earlier.Peer && e.Detail == earlier.Detail)
}

// foldAlike keeps a power cut from filling the timeline.
func foldAlike(events []Event) (folded []Event) {
	total, seen := map[Kind]int{}, map[Kind]int{}
	for _, e := range events {
		total[e.Kind]++
	}
	for _, e := range events {
		seen[e.Kind]++
		switch rest := total[e.Kind] - maxAlike; {
		case seen[e.Kind] <= maxAlike, rest == 1:
			folded = append(folded, e)
		case seen[e.Kind] == total[e.Kind]:
			folded = append(folded, Event{Time: e.Time, Kind: e.Kind, Severity: e.Severity, Detail: fmt.Sprintf("%d more of this kind", rest)})
		}
	}
	return folded
}

// trim drops the oldest events that are past the limits.
func (t timeline) trim() timeline {
	var kept timeline
	counters := 0
	for _, e := range slices.Backward(t) {
		if analysis.ChangeKind(e.Kind).IsCounter() {
			if counters++; counters > maxErrorEvents {
				continue
			}
		}
		if kept = append(kept, e); len(kept) == maxEvents {
			break
		}
	}
	if len(kept) == len(t) {
		return t
	}
	slices.Reverse(kept)
	return kept
}

// bounded returns e with text that is short, and that JSON keeps as it is.
func (e Event) bounded() Event {
	e.Kind, e.Hosts, e.Detail = Kind(clip(string(e.Kind), maxName)), clip(e.Hosts, maxHosts), clip(e.Detail, maxDetail)
	e.Port.Name, e.Peer.Name = clip(e.Port.Name, maxName), clip(e.Peer.Name, maxName)
	return e
}

func clip(text string, limit int) string {
	const more = "…"
	if text = strings.ToValidUTF8(text, "\ufffd"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(more)], "") + more
}
