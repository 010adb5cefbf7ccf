package web

import (
	"net/url"
	"slices"

	"github.com/madstack/madstack/internal/registers"
)

type switchView struct {
	hardware
	Tier      int            `json:"tier"`
	Simulated bool           `json:"simulated,omitzero"`
	Fans      reading[[]fan] `json:"fans"`
	Ports     []switchPort   `json:"ports"`
	Findings  []finding      `json:"findings"`
	Hosts     hostlist       `json:"hosts"` // those that are cabled to it
}

type switchPort struct {
	link
	PeerTier int `json:"peerTier"`
	// Internal marks the port of the switch's own aggregation node, which is not on its front.
	Internal bool `json:"internal,omitzero"`
}

type fan struct {
	RPM    int  `json:"rpm"`
	Failed bool `json:"failed,omitzero"`
}

func (v *view) frontPanel(query url.Values) (any, error) {
	n, err := v.node(query)
	if err != nil {
		return nil, err
	}
	if !n.IsSwitch() {
		return nil, notFoundf("%v is not a switch", n)
	}
	fitted, err := registers.FansOf(n)
	fans := make([]fan, len(fitted))
	for i, f := range fitted {
		fans[i] = fan{f.RPM, f.Failed()}
	}
	out := switchView{
		hardware: v.hardware(n), Tier: v.layout.Tier(n), Simulated: v.snapshot.Simulated, Fans: readingOf(fans, err),
		Ports: []switchPort{}, Findings: v.findings(v.byNode[n]),
	}
	var names []string
	for number := 1; number < len(n.Ports); number++ {
		p := &n.Ports[number]
		port := switchPort{link: v.link(p), Internal: !registers.HasCage(p)}
		if p.Peer != nil {
			port.PeerTier = v.layout.Tier(p.Peer.Node)
			if host := port.To.Host; host != "" && !slices.Contains(names, host) {
				names = append(names, host)
			}
		}
		out.Ports = append(out.Ports, port)
	}
	out.Hosts = listNames(names)
	return out, nil
}
