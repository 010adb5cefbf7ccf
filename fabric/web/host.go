package web

import (
	"net/url"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
)

type hostView struct {
	Name      string     `json:"name"`
	Simulated bool       `json:"simulated,omitzero"`
	Rails     []rail     `json:"rails"`
	Adapters  []hardware `json:"adapters"`
	Findings  []finding  `json:"findings"`
	// Siblings is a hostlist of the hosts that share its leaves, itself among them.
	Siblings string `json:"siblings,omitzero"`
}

// A rail is one of a host's ports, or the place where its siblings have one.
type rail struct {
	// Number counts from 0, as on the command line. It is nil for a port that is on no rail, such as one for storage.
	Number *int `json:"number,omitzero"`
	// Device and Leaf are where the rail should run.
	Device string   `json:"device,omitzero"`
	Leaf   *nodeRef `json:"leaf,omitzero"`
	// Link is nil if the host lacks the rail.
	Link *link `json:"link,omitzero"`
}

func (v *view) host(query url.Values) (any, error) {
	h, err := v.findHost(query.Get("name"))
	if err != nil {
		// A host that has vanished still has the finding that says so.
		h = &hosts.Host{Name: query.Get("name")}
		if v.findingsOn(nil, h.Name) == nil {
			return nil, err
		}
	}
	out := hostView{Name: h.Name, Simulated: v.snapshot.Simulated, Rails: []rail{}, Adapters: []hardware{}}
	adapters := slices.Clone(h.Adapters)
	for i, p := range h.Rails {
		r := rail{Number: new(i), Device: h.Group.Rails[i].Device}
		if leaf := h.Group.Rails[i].Leaf; leaf != nil {
			ref := v.nodeRef(leaf)
			r.Leaf = &ref
		}
		if p != nil {
			l := v.link(p)
			r.Link = &l
			if !slices.Contains(adapters, p.Node) { // it has a factory name
				adapters = append(adapters, p.Node)
			}
		}
		out.Rails = append(out.Rails, r)
	}
	var ports []*snapshot.Port
	for _, n := range adapters {
		out.Adapters = append(out.Adapters, v.hardware(n))
		for _, p := range (hosts.Match{Node: n}).Ports() {
			ports = append(ports, p)
			// An adapter's second port is most often unused, and cannot be read from here.
			if !slices.Contains(h.Rails, p) && (p.Peer != nil || p.State != 0 || len(v.byPort[p]) > 0) {
				l := v.link(p)
				out.Rails = append(out.Rails, rail{Link: &l})
			}
		}
	}
	out.Findings = v.findings(v.findingsOn(ports, h.Name))
	if h.Group != nil {
		var names []string
		for _, sibling := range h.Group.Hosts {
			names = append(names, sibling.Name)
		}
		out.Siblings = hosts.Fold(names)
	}
	return out, nil
}

// findHost also takes the name or address of an adapter. One that is part of no host stands alone.
func (v *view) findHost(name string) (*hosts.Host, error) {
	if h := v.byName[nodename.Key(name)]; h != nil {
		return h, nil
	}
	switch nodes := v.resolver.Nodes(name); {
	case len(nodes) != 1 || nodes[0].IsSwitch():
		return nil, notFoundf("the fabric has no host %.80q", name)
	case v.layout.HostOf(nodes[0]) != nil:
		return v.layout.HostOf(nodes[0]), nil
	default:
		return &hosts.Host{Name: hosts.ShortName(nodes[0]), Adapters: nodes}, nil
	}
}
