package web

import (
	"net/url"

	"github.com/madstack/madstack/internal/registers"
)

type switchView struct {
	hardware
	Tier      int            `json:"tier"`
	Simulated bool           `json:"simulated,omitzero"`
	Fans      reading[[]fan] `json:"fans"`
	Ports     []switchPort   `json:"ports"`
	Findings  []finding      `json:"findings"`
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
	out := switchView{v.hardware(n), v.layout.Tier(n), v.snapshot.Simulated, readingOf(fans, err), []switchPort{}, v.findings(v.byNode[n])}
	for number := 1; number < len(n.Ports); number++ {
		p := &n.Ports[number]
		port := switchPort{link: v.link(p), Internal: !registers.HasCage(p)}
		if p.Peer != nil {
			port.PeerTier = v.layout.Tier(p.Peer.Node)
		}
		out.Ports = append(out.Ports, port)
	}
	return out, nil
}
