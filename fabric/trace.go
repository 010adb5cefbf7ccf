package fabric

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A Hop is one cable of a route.
type Hop struct {
	// From and To are the ports at its ends. On a switch, the addresses are those of port 0.
	From, To Identity
	Rate     wire.LinkRate
	// Counters are those of From, which sends. They are empty if they were not
	// asked for, or if CountersErr says why they could not be read.
	Counters    pm.Counters
	CountersErr error
}

// TraceConfig sets up [Trace]. Its zero value reads no counters.
type TraceConfig struct {
	// Counters, if set, reads each hop's counters.
	Counters *pm.Client
	// Names replace descriptions in errors.
	Names NameMap
}

// Trace returns the cables that a packet crosses from the port at the end of a
// directed route to a LID, as the switches' forwarding tables say. It needs no
// subnet manager and no sweep; [qp0.Client.PathTo] turns a LID into a source.
// With an LMC, each LID of a port may have a route of its own.
//
// With an error it returns the hops so far. The error names the node at which
// the trace stopped, and wraps [qp0.ErrLoop] or [qp0.ErrDeadEnd] if the route is broken.
func Trace(ctx context.Context, client *qp0.Client, from qp0.Path, to mad.LID, config TraceConfig) ([]Hop, error) {
	steps, stopped := client.Walk(ctx, from, to)
	var hops []Hop
	var here Identity
	for i, step := range steps {
		next, err := identify(ctx, client, step)
		if err != nil {
			return hops, err
		}
		if i > 0 {
			previous := steps[i-1]
			hop := Hop{From: here, To: next}
			hop.From.Port = previous.Exit
			if hop.Rate, err = client.LinkRate(ctx, qp0.Target{Path: previous.Path}, previous.Exit); err != nil {
				return hops, err
			}
			hops = append(hops, hop)
		}
		here = next
		if step.ExitState > mad.PortDown && step.ExitState != mad.PortActive {
			stopped = fmt.Errorf("%w: the route to LID %d leaves by port %d, which is %v and so carries no data", qp0.ErrDeadEnd, to, step.Exit, step.ExitState)
			break
		}
	}
	if config.Counters != nil {
		readHopCounters(ctx, config.Counters, hops)
	}
	if stopped == nil || len(steps) == 0 {
		return hops, stopped
	}
	place := fmt.Sprintf("%q (%v)", config.Names.Name(here.NodeGUID, here.Description), here.NodeGUID)
	if last := steps[len(steps)-1]; len(hops) == len(steps)-1 && last.ExitState == mad.PortActive {
		return hops, fmt.Errorf("behind port %d of %s: %w", last.Exit, place, stopped)
	}
	return hops, fmt.Errorf("at %s: %w", place, stopped)
}

func identify(ctx context.Context, client *qp0.Client, step qp0.Step) (Identity, error) {
	var name wire.NodeDescription
	err := client.Get(ctx, qp0.Target{Path: step.Path}, &name, 0)
	return Identity{
		NodeGUID: step.Node.NodeGUID, PortGUID: step.Node.PortGUID, Description: name.Description.String(),
		LID: step.LID, LMC: step.LMC, Port: step.Node.LocalPort,
	}, err
}

func readHopCounters(ctx context.Context, client *pm.Client, hops []Hop) {
	ports := make([]pm.Port, len(hops))
	for i, hop := range hops {
		ports[i] = pm.Port{LID: hop.From.LID, Number: hop.From.Port}
	}
	for i, result := range client.ReadAll(ctx, ports, pm.ReadConfig{}) {
		hops[i].Counters, hops[i].CountersErr = result.Counters, result.Err
	}
}
