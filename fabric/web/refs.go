package web

import (
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A nodeRef is enough of a node to name it and link to it.
type nodeRef struct {
	GUID   string `json:"guid"`
	Name   string `json:"name"`
	Switch bool   `json:"switch,omitzero"`
	Host   string `json:"host,omitzero"`
	// Gone marks a node that only the baseline or the plan has, so there is nothing to link to.
	Gone bool `json:"gone,omitzero"`
}

func (v *view) nodeRef(n *snapshot.Node) nodeRef {
	if now := v.byGUID[n.Info.NodeGUID]; now != nil && !v.has(n) {
		n = now
	}
	ref := nodeRef{GUID: n.Info.NodeGUID.String(), Name: hosts.ShortName(n), Switch: n.IsSwitch(), Gone: !v.has(n)}
	if !ref.Gone && v.layout.HostOf(n) != nil {
		ref.Host = v.layout.HostOf(n).Name
	}
	return ref
}

// A portRef is enough of a port to name it and link to its cable.
type portRef struct {
	nodeRef
	Port uint8 `json:"port"`
}

// portRef returns nil for nil.
func (v *view) portRef(p *snapshot.Port) *portRef {
	if p == nil {
		return nil
	}
	return &portRef{v.nodeRef(p.Node), p.Number}
}

// A finding is an [analysis.Finding] as the page gets it.
type finding struct {
	Problem  analysis.Problem  `json:"problem"`
	Severity analysis.Severity `json:"severity"`
	Port     *portRef          `json:"port,omitzero"`
	Peer     *portRef          `json:"peer,omitzero"`
	Others   int               `json:"others,omitzero"` // how many further ports show it
	Hosts    string            `json:"hosts,omitzero"`  // a hostlist
	Detail   string            `json:"detail"`
	Advice   string            `json:"advice"`
}

func (v *view) finding(f analysis.Finding) finding {
	return finding{f.Problem, f.Severity, v.portRef(f.Port), v.portRef(f.Peer), len(f.Others), hosts.Fold(f.Hosts), f.Detail, f.Advice}
}

// findings returns those in a list of byPort or byNode. It is never nil.
func (v *view) findings(places []int) []finding {
	list := make([]finding, len(places))
	for i, place := range places {
		list[i] = v.finding(v.report.Findings[place])
	}
	return list
}
