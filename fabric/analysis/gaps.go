package analysis

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// checkGaps gives each node that does not answer one finding, however much of it is missing.
func (c *checker) checkGaps() {
	var unread []*snapshot.Node
	own := map[*snapshot.Node][]snapshot.Gap{}
	behind := map[*snapshot.Port]error{}
	refusedPKeys := 0
	for _, gap := range c.s.Gaps {
		_, refused := errors.AsType[mad.Status](gap.Err)
		switch n := gap.Port.Node; {
		case errors.Is(gap.Err, snapshot.ErrDuplicateGUID):
			c.explain(gap.Port)
			c.add(newFinding(DuplicateGUID, gap.Port, "%s", gapText(gap)))
		case gap.Missing == snapshot.ItemNeighbour:
			behind[gap.Port] = gap.Err
		case gap.Missing == snapshot.ItemManager || gap.Missing == snapshot.ItemRegister:
		case gap.Missing == snapshot.ItemPKeys && refused:
			refusedPKeys++
		default:
			if own[n] == nil {
				unread = append(unread, n)
			}
			own[n] = append(own[n], gap)
		}
	}
	c.addSilentNeighbours(behind)
	for _, n := range unread {
		c.addSilentNode(own[n])
	}
	if refusedPKeys > 0 {
		c.skip("the P_Keys of %s, which refused to give them", howMany(refusedPKeys, "port"))
	}
}

func gapText(gap snapshot.Gap) string {
	switch gap.Missing {
	case snapshot.ItemNeighbour:
		return fmt.Sprint("the node behind it: ", gap.Err)
	case snapshot.ItemCounters:
		return fmt.Sprint("its counters cannot be read: ", gap.Err)
	default:
		return fmt.Sprint(gap.Err)
	}
}

// addSilentNeighbours reports the nodes that never said who they are.
func (c *checker) addSilentNeighbours(behind map[*snapshot.Port]error) {
	if len(behind) == 0 {
		return
	}
	reported := map[*snapshot.Port]bool{}
	silent := func(p *snapshot.Port) bool { return behind[p] != nil && !reported[p] }
	lost := c.findLostNodes(func(foot footprint) [][]*snapshot.Port {
		nodes := c.portsOfLostNodes(foot, silent)
		for _, ports := range nodes {
			for _, p := range ports {
				reported[p] = true
			}
		}
		return nodes
	})
	for _, l := range joinSides(lost) {
		c.addLost(newFinding(SilentNode, l.ports[0], "%d links are up that seem to lead to one silent %s: %s: %v",
			len(l.ports), l.kind(), c.listPorts(l.ports), behind[l.ports[0]]), l)
	}
	for _, gap := range c.s.Gaps {
		if gap.Missing == snapshot.ItemNeighbour && silent(gap.Port) {
			c.explain(gap.Port)
			c.add(newFinding(SilentNode, gap.Port, "%s", gapText(gap)))
		}
	}
	c.skip("what lies behind %s to silent nodes", howMany(len(behind), "link"))
}

// addSilentNode reports all the gaps of one node.
func (c *checker) addSilentNode(gaps []snapshot.Gap) {
	n := gaps[0].Port.Node
	f := newFinding(SilentNode, gaps[0].Port, "%s", gapText(gaps[0]))
	if len(gaps) > 1 {
		f.Detail += fmt.Sprintf("; %d more of its answers are missing", len(gaps)-1)
	}
	f.Hosts = c.hostsOn(n)
	for _, gap := range gaps {
		if n.IsSwitch() && gap.Missing == snapshot.ItemPortInfo && gap.Port.Number > 0 && gap.Port.Peer == nil {
			c.lostLeaves = append(c.lostLeaves, len(c.report.Findings))
			break
		}
	}
	c.add(f)
}
