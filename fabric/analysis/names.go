package analysis

import (
	"fmt"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// checkNames finds the nodes that a name does not pick out.
func (c *checker) checkNames() {
	var unnamed []*snapshot.Port
	var names []string
	bearers := map[string][]*snapshot.Port{}
	for _, n := range c.s.Nodes {
		switch name := strings.ToLower(strings.TrimSpace(n.Name())); {
		case hosts.HasFactoryName(n):
			unnamed = append(unnamed, placeOf(n))
		case name != "" && !hosts.IsAggregationNode(n):
			if bearers[name] = append(bearers[name], placeOf(n)); len(bearers[name]) == 2 {
				names = append(names, name)
			}
		}
	}
	if len(unnamed) > 0 {
		f := newFinding(UnnamedAdapter, unnamed[0], "still has its factory name, so its host is not known")
		if f.Others = unnamed[1:]; len(unnamed) > 1 {
			f.Detail = fmt.Sprintf("%d adapters still have a factory name, so their hosts are not known", len(unnamed))
		}
		c.add(f)
	}
	// Two hosts with one name repeat that of each adapter.
	byHost := map[*hosts.Host]int{}
	for _, name := range names {
		ports := bearers[name]
		host := c.layout.HostOf(ports[0].Node)
		if i, told := byHost[host]; told && host != nil {
			c.report.Findings[i].Others = append(c.report.Findings[i].Others, ports...)
			continue
		}
		byHost[host] = len(c.report.Findings)
		f := newFinding(DuplicateName, ports[0], "%d nodes have this name, such as %v and %v", len(ports), ports[0].Node.Info.NodeGUID, ports[1].Node.Info.NodeGUID)
		f.Others = ports[1:]
		c.add(f)
	}
}
