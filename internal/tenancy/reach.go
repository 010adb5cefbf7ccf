package tenancy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// An Examiner finds out whether hosts can talk.
type Examiner struct {
	// Snapshot should have the P_Keys of their ports, and the routes between them.
	Snapshot *snapshot.Snapshot
	// Paths asks the SA. Without it, the best answer is [Likely].
	Paths *Paths
	// Partition, if set, is the only one that counts.
	Partition mad.PKey
}

// A Side is the end ports of one of those who would talk.
type Side struct {
	Ports []*snapshot.Port
	// Host is set if they are all that was found of it. A rail that it lacks then counts as a failure.
	Host *hosts.Host
}

// A Pair is the verdict on two end ports, in both directions.
type Pair struct {
	A, B *snapshot.Port
	Verdict
	apart bool // the partitions keep them apart, which may be by design
}

// Examine judges each port of a with each of b, and the sides as a whole. Two ports that share no
// partition do not count against the whole if each has another partner, as on a host with storage adapters.
func (e *Examiner) Examine(ctx context.Context, a, b Side) (whole Verdict, pairs []Pair) {
	partnered := map[*snapshot.Port]bool{}
	for _, from := range a.Ports {
		for _, to := range b.Ports {
			pair := e.examinePair(ctx, from, to)
			if pairs = append(pairs, pair); !pair.apart {
				partnered[from], partnered[to] = true, true
			}
		}
	}
	verdicts := slices.Concat(missingRails(a.Host), missingRails(b.Host))
	for _, pair := range pairs {
		if !pair.apart || !partnered[pair.A] || !partnered[pair.B] {
			verdicts = append(verdicts, pair.Verdict)
		}
	}
	return together(verdicts), pairs
}

func missingRails(h *hosts.Host) (verdicts []Verdict) {
	if h == nil {
		return nil
	}
	for rail, p := range h.Rails {
		if p == nil {
			verdicts = append(verdicts, verdictf(No, PortState, "no adapter of %q was found on rail %d", h.Name, rail))
		}
	}
	return verdicts
}

func (e *Examiner) examinePair(ctx context.Context, a, b *snapshot.Port) Pair {
	states := allOf(portState(a), portState(b))
	if states.Answer != Yes {
		return Pair{A: a, B: b, Verdict: states}
	}
	shared, keys := e.sharedPartitions(a, b)
	if keys.Answer == No {
		return Pair{A: a, B: b, Verdict: keys, apart: true}
	}
	there, routesThere := e.follow(a, b)
	back, routesBack := e.follow(b, a)
	routes := allOf(routesThere, routesBack)
	if keys.Answer == Unknown {
		return Pair{A: a, B: b, Verdict: allOf(keys, routes)}
	}
	verdicts := make([]Verdict, len(shared))
	for i, key := range shared {
		v := allOf(enforcement(there, membership(a, key), b), enforcement(back, membership(b, key), a), routes)
		if v.Answer != No {
			v = allOf(v, e.Paths.examine(ctx, a, b, key), e.Paths.examine(ctx, b, a, key))
		}
		if v.Answer == Yes || v.Answer == Likely {
			v.PKeys = []mad.PKey{key}
		}
		verdicts[i] = v
	}
	return Pair{A: a, B: b, Verdict: together(verdicts)}
}

// label names a port more briefly than its String, which has the GUID.
func label(p *snapshot.Port) string {
	if p.Node.Name() == "" {
		return p.String()
	}
	return fmt.Sprintf("%q port %d", p.Node.Name(), p.Number)
}

func portState(p *snapshot.Port) Verdict {
	switch {
	case p.State == 0:
		return verdictf(Unknown, PortState, "the state of %s was not read", label(p))
	case p.State != mad.PortActive && p.Number != 0: // a base port 0 has no state to speak of
		return verdictf(No, PortState, "%s is %v, not Active", label(p), p.State)
	case p.LID == 0:
		return verdictf(No, PortState, "%s has no LID", label(p))
	}
	return passed
}

// sharedPartitions returns those that hold both ports, and at least one of them as a full member.
func (e *Examiner) sharedPartitions(a, b *snapshot.Port) (shared []mad.PKey, _ Verdict) {
	for _, p := range []*snapshot.Port{a, b} {
		if p.PKeys == nil {
			return nil, verdictf(Unknown, PKey, "the P_Key table of %s was not read", label(p))
		}
		if e.Partition != 0 && membership(p, e.Partition) == 0 {
			return nil, verdictf(No, PKey, "%s is not in partition %#04x", label(p), e.Partition)
		}
	}
	var limited []mad.PKey
	for _, key := range partitionsOf(a) {
		switch theirs := membership(b, key); {
		case theirs == 0 || e.Partition != 0 && key != e.Partition:
		case theirs.IsFull() || membership(a, key).IsFull():
			shared = append(shared, key)
		default:
			limited = append(limited, key)
		}
	}
	switch {
	case shared != nil:
		return shared, passed
	case limited != nil:
		return nil, verdictf(No, PKey, "%s and %s are both limited members of %#04x, and one must be full", label(a), label(b), limited)
	}
	return nil, verdictf(No, PKey, "%s and %s share no partition", label(a), label(b))
}

// follow returns the exits on the way to each LID of a port, as far as the routes go.
func (e *Examiner) follow(from, to *snapshot.Port) (exits []*snapshot.Port, _ Verdict) {
	v := passed
	for offset := range mad.LID(1) << to.LMC {
		route, err := analysis.Follow(e.Snapshot, from, to.LID+offset)
		end := from
		if exits = append(exits, route...); len(route) > 0 {
			end = route[len(route)-1].Peer.EndPort()
		}
		if err == nil && end.GUID != to.GUID {
			err = fmt.Errorf("packets for LID %d arrive at %s, which has that LID too", to.LID+offset, label(end))
		}
		if err == nil {
			continue
		}
		answer := No
		if errors.Is(err, analysis.ErrNotRead) {
			answer = Unknown
		}
		v = allOf(v, verdictf(answer, Route, "from %s to %s: %v", label(from), label(to), err))
	}
	return exits, v
}

// enforcement judges the switch ports that packets with a key cross on their way to a port.
func enforcement(exits []*snapshot.Port, key mad.PKey, to *snapshot.Port) Verdict {
	v := passed
	for _, exit := range exits {
		v = allOf(v, passes(exit, false, key, to), passes(exit.Peer, true, key, to))
	}
	return v
}

func passes(p *snapshot.Port, inbound bool, key mad.PKey, to *snapshot.Port) Verdict {
	switch held := membership(p, key.Partition()); {
	case !p.Node.IsSwitch() || p.Node.Switch != nil && p.Node.Switch.PartitionEnforcementCap == 0:
	case p.Info == nil:
		return verdictf(Unknown, PKey, "whether %s enforces partitions was not read", label(p))
	case inbound && !p.Info.PartitionEnforcementInbound, !inbound && !p.Info.PartitionEnforcementOutbound:
	case p.PKeys == nil:
		return verdictf(Unknown, PKey, "%s enforces partitions, and its P_Key table was not read", label(p))
	case held == 0:
		return verdictf(No, PKey, "%s enforces partitions and lacks %#04x, so it drops packets for %s", label(p), key.Partition(), label(to))
	case !held.IsFull() && inbound == key.IsFull():
		// A limited member neither sends full packets nor takes limited ones, and a switch may hold it to that.
		return verdictf(Unknown, PKey, "%s enforces only limited membership of %#04x, so it may drop packets for %s", label(p), held, label(to))
	}
	return passed
}
