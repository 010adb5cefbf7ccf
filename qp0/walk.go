package qp0

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The ways in which forwarding tables can fail a LID.
var (
	ErrLoop    = errors.New("routing loop")
	ErrDeadEnd = errors.New("dead end")
)

const noRoute = 255

// A Step is a node on the way to a LID.
type Step struct {
	Path Path
	// Node has the port by which the packet came in as its LocalPort.
	Node wire.NodeInfo
	// LID and LMC are those of the switch, or of that port of any other node.
	LID mad.LID
	LMC uint8
	// Exit is the port by which the packet leaves, or 0 if it does not.
	Exit uint8
	// ExitState is the state of that port. An SMP crosses a link that is up, but data only one that is active.
	ExitState mad.PortState
}

func (s *Step) owns(lid mad.LID) bool {
	return s.LID.IsUnicast() && lid>>s.LMC == s.LID>>s.LMC
}

// Walk follows the switches' linear forwarding tables from the end of a path to
// a LID, by directed SMPs alone. It returns the nodes on the way, both ends
// included. With an error it returns those so far, and the last is where the
// walk stopped. The error wraps [ErrLoop] or [ErrDeadEnd] if the tables or a
// link are to blame.
func (c *Client) Walk(ctx context.Context, from Path, to mad.LID) ([]Step, error) {
	if !to.IsUnicast() {
		return nil, fmt.Errorf("cannot follow the route to LID %d: want 1 to %d", to, mad.MaxUnicastLID)
	}
	var steps []Step
	for path := from; ; {
		step, err := c.Identify(ctx, path)
		if err != nil {
			return steps, err
		}
		if len(steps) == 1 && path.Hops() < from.Hops() {
			_, step.Node.LocalPort = from.back() // the packet comes in where the SMP went out
		}
		isSwitch := step.Node.NodeType == wire.NodeSwitch
		switch {
		case isSwitch && slices.ContainsFunc(steps, func(s Step) bool { return s.Node.NodeGUID == step.Node.NodeGUID }):
			err = fmt.Errorf("%w: packets for LID %d come back to this switch", ErrLoop, to)
		case isSwitch:
			step.Exit, err = c.lookUp(ctx, &step, to)
		case step.owns(to):
		case len(steps) == 0:
			step.Exit = step.Node.LocalPort
		default:
			err = fmt.Errorf("%w: packets for LID %d arrive at a port whose LID is %d", ErrDeadEnd, to, step.LID)
		}
		if step.Exit != 0 {
			err = c.checkExit(ctx, &step, to)
		}
		if steps = append(steps, step); err != nil || step.Exit == 0 {
			return steps, err
		}
		if isSwitch || path.Hops() == 0 {
			path = path.Then(step.Exit)
		} else {
			path, _ = path.back() // a host passes no SMP on, but its neighbour is where this one came from
		}
	}
}

// Identify reads which node and port a path leads to. The step has no exit.
func (c *Client) Identify(ctx context.Context, path Path) (Step, error) {
	step, target := Step{Path: path}, Target{Path: path}
	if err := c.Get(ctx, target, &step.Node, 0); err != nil {
		return step, err
	}
	var endPort uint32
	if step.Node.NodeType != wire.NodeSwitch {
		endPort = uint32(step.Node.LocalPort)
	}
	var info wire.PortInfo
	err := c.Get(ctx, target, &info, endPort)
	step.LID, step.LMC = info.BaseLID, info.LMC
	return step, err
}

// lookUp returns the port by which a switch forwards a LID: 0 for its own.
func (c *Client) lookUp(ctx context.Context, at *Step, lid mad.LID) (uint8, error) {
	target := Target{Path: at.Path}
	var info wire.SwitchInfo
	switch err := c.Get(ctx, target, &info, 0); {
	case err != nil:
		return 0, err
	case info.LinearFDBCap == 0:
		return 0, fmt.Errorf("%w: the switch has no linear forwarding table", errors.ErrUnsupported)
	case lid > info.LinearFDBTop:
		return 0, fmt.Errorf("%w: the switch has no route to LID %d, as its table ends at %d", ErrDeadEnd, lid, info.LinearFDBTop)
	}
	var table wire.LinearFT
	const perBlock = mad.LID(len(table.Ports))
	if err := c.Get(ctx, target, &table, uint32(lid/perBlock)); err != nil {
		return 0, err
	}
	switch port := table.Ports[lid%perBlock]; {
	case port == noRoute:
		return 0, fmt.Errorf("%w: the switch has no route to LID %d", ErrDeadEnd, lid)
	case port > at.Node.NumPorts:
		return 0, fmt.Errorf("%w: the switch routes LID %d to port %d, but has only %d", ErrDeadEnd, lid, port, at.Node.NumPorts)
	case port == 0 && !at.owns(lid):
		return 0, fmt.Errorf("%w: the switch routes LID %d to itself, but its LID is %d", ErrDeadEnd, lid, at.LID)
	default:
		return port, nil
	}
}

func (c *Client) checkExit(ctx context.Context, at *Step, lid mad.LID) error {
	var info wire.PortInfo
	if err := c.Get(ctx, Target{Path: at.Path}, &info, uint32(at.Exit)); err != nil {
		return err
	}
	if at.ExitState = info.State; info.State <= mad.PortDown {
		return fmt.Errorf("%w: the route to LID %d leaves by port %d, which is Down", ErrDeadEnd, lid, at.Exit)
	}
	return nil
}

// PathTo returns the directed route that follows the forwarding tables from the
// local port to a LID. Its errors are those of [Client.Walk].
func (c *Client) PathTo(ctx context.Context, lid mad.LID) (Path, error) {
	steps, err := c.Walk(ctx, Path{}, lid)
	for _, step := range steps {
		if step.owns(lid) {
			return step.Path, nil
		}
	}
	if len(steps) > 0 {
		last := steps[len(steps)-1]
		err = fmt.Errorf("at %v (%v): %w", Target{Path: last.Path}, last.Node.NodeGUID, err)
	}
	return Path{}, err
}

// Reach returns a target at which the port with a LID answers. That is the LID
// itself or, where LID-routed SMPs go unanswered as on some XDR fabrics, the
// directed route of [Client.PathTo]. If neither works, the error wraps both causes.
func (c *Client) Reach(ctx context.Context, lid mad.LID) (Target, error) {
	if !lid.IsUnicast() {
		return Target{}, fmt.Errorf("cannot reach LID %d: want 1 to %d", lid, mad.MaxUnicastLID)
	}
	byLID, oneTry := Target{LID: lid}, *c
	oneTry.config.Policy.Tries = 1 // the directed route is the second try
	var node wire.NodeInfo
	if err := oneTry.Get(ctx, byLID, &node, 0); !errors.Is(err, mad.ErrTimeout) {
		return byLID, err
	}
	path, pathErr := c.PathTo(ctx, lid)
	if pathErr == nil {
		return Target{Path: path}, nil
	}
	if err := c.Get(ctx, byLID, &node, 0); err != nil {
		return byLID, fmt.Errorf("%w\nno directed route leads there either: %w", err, pathErr)
	}
	return byLID, nil
}
