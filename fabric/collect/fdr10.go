package collect

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// fdr10Vendors sell Mellanox's chips. To any other vendor's, the attribute that
// tells FDR10 from QDR could mean something else.
var fdr10Vendors = []mad.OUI{
	wellknown.MellanoxOUI,
	0x0008f1, // Voltaire
	0x00119f, // Bull
	0,        // a simulated node whose file names no vendor
}

// askForFDR10 queues a question for each port that reads as QDR, as FDR10 does.
func (s *sweeper) askForFDR10() {
	for _, node := range s.Nodes {
		if !slices.Contains(fdr10Vendors, node.Info.VendorID) {
			continue
		}
		for number := 1; number < len(node.Ports); number++ {
			if p := &node.Ports[number]; !s.askedFDR10[p] && !isDown(p) && p.Speeds().Active == wire.QDR {
				s.askedFDR10[p] = true
				s.ask(p, snapshot.ItemMellanox)
			}
		}
	}
}

// lacksAttribute reports whether a node refused the vendor's attribute, as those from before FDR10 do.
func lacksAttribute(q question, err error) bool {
	return isRefusal(err) && q.item == snapshot.ItemMellanox
}
