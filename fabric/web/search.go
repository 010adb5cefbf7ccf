package web

import (
	"errors"
	"net/url"
	"strings"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

const maxHits = 500

// A searchResult is what the resolver makes of the parameter q.
type searchResult struct {
	Hits []hit `json:"hits"`
	More int   `json:"more,omitzero"` // how many hits are left out
	// Hosts counts the hosts among all hits, and Hostlist names them. Routes need two or more.
	Hosts    int    `json:"hosts"`
	Hostlist string `json:"hostlist,omitzero"`
	// Missing is a hostlist of the names that match nothing, and Nearest what the first may have meant.
	Missing string   `json:"missing,omitzero"`
	Nearest []string `json:"nearest,omitzero"`
	// Ambiguous marks hits that share a name which should mean one of them.
	Ambiguous bool `json:"ambiguous,omitzero"`
}

// A hit is a switch, a whole host, or else the cable at a port.
type hit struct {
	Kind string `json:"kind"` // the view that shows it: "switch", "host" or "cable"
	portRef
	LID      mad.LID           `json:"lid,omitzero"`
	Peer     *portRef          `json:"peer,omitzero"`
	Severity analysis.Severity `json:"severity,omitzero"`
}

func (v *view) search(query url.Values) (any, error) {
	matches, err := v.resolve(query.Get("q"))
	result := searchResult{Hits: []hit{}}
	if ambiguous, ok := errors.AsType[*hosts.AmbiguousError](err); ok {
		result.Ambiguous = true
		for _, p := range ambiguous.Matches {
			matches = append(matches, hosts.Match{Node: p.Node})
		}
	} else if missing, ok := errors.AsType[*hosts.NotFoundError](err); ok {
		result.Missing, result.Nearest = hosts.Fold(missing.Names), missing.Nearest
		if len(missing.Names) == 1 {
			result.Missing = missing.Names[0]
		}
	} else if err != nil {
		return nil, err
	}

	// A host is one hit if all of its adapters were named.
	named, touched := map[*hosts.Host]int{}, []string{}
	for _, m := range matches {
		if h := v.layout.HostOf(m.Node); h != nil {
			if _, seen := named[h]; !seen {
				named[h], touched = 0, append(touched, h.Name)
			}
			if m.Port == nil && !result.Ambiguous {
				named[h]++
			}
		}
	}
	result.Hosts, result.Hostlist = len(touched), hosts.Fold(touched)
	for _, m := range matches {
		switch h := v.layout.HostOf(m.Node); {
		case h != nil && named[h] == len(h.Adapters):
			if m == (hosts.Match{Node: h.Adapters[0]}) {
				result.add(v.hostHit(h))
			}
		case m.Node.IsSwitch() && (m.Port == nil || m.Port.Number == 0):
			result.add(hit{Kind: "switch", portRef: *v.portRef(&m.Node.Ports[0]), LID: m.Node.Ports[0].LID, Severity: v.worst(v.byNode[m.Node])})
		case m.Port != nil:
			result.add(v.cableHit(m.Port))
		default:
			for _, p := range m.EndPorts() {
				result.add(v.cableHit(p))
			}
		}
	}
	return result, nil
}

// resolve takes text as one argument of the command line or, failing that, as several. Descriptions have spaces too.
func (v *view) resolve(text string) ([]hosts.Match, error) {
	words := strings.Fields(text)
	if len(words) == 0 {
		return nil, nil
	}
	matches, err := v.resolver.Resolve(text)
	if _, ambiguous := errors.AsType[*hosts.AmbiguousError](err); err == nil || ambiguous || len(words) == 1 {
		return matches, err
	}
	apart, apartErr := v.resolver.Resolve(words...)
	// "gpu01 mlx5_9" is a mistyped description if one is spelled almost so.
	if missing, ok := errors.AsType[*hosts.NotFoundError](err); apartErr == nil || len(apart) > 0 && (!ok || missing.Nearest == nil) {
		return apart, apartErr
	}
	return matches, err
}

func (r *searchResult) add(h hit) {
	if len(r.Hits) == maxHits {
		r.More++
		return
	}
	r.Hits = append(r.Hits, h)
}

func (v *view) hostHit(host *hosts.Host) hit {
	h := hit{Kind: "host", portRef: portRef{nodeRef: v.nodeRef(host.Adapters[0])}, Severity: v.worst(v.byHost[host.Name])}
	h.Name = host.Name
	return h
}

func (v *view) cableHit(p *snapshot.Port) hit {
	return hit{Kind: "cable", portRef: *v.portRef(p), LID: p.LID, Peer: v.portRef(p.Peer), Severity: v.worst(v.byPort[p])}
}
