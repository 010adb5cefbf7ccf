package lftdump

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A fabric indexes the addresses of the snapshot that a dump must match.
type fabric struct {
	switches map[mad.GUID]*snapshot.Node
	ports    map[mad.GUID]*snapshot.Port
	topLID   mad.LID
	// checked has what a row last said of each LID's owner. Every table repeats it.
	checked []string
}

func newFabric(s *snapshot.Snapshot) fabric {
	f := fabric{switches: map[mad.GUID]*snapshot.Node{}, ports: map[mad.GUID]*snapshot.Port{}}
	for p := range s.EndPorts() {
		f.ports[p.GUID] = p
		if p.Node.IsSwitch() {
			f.switches[p.Node.Info.NodeGUID] = p.Node
		}
		if p.LID != 0 {
			f.topLID = max(f.topLID, lastLID(p))
		}
	}
	return f
}

func lastLID(p *snapshot.Port) mad.LID { return p.LID + 1<<p.LMC - 1 }

// findSwitch returns nil for a switch that the topology lacks. The LID is 0 if the dump gives none.
func (d *reader) findSwitch(guid mad.GUID, lid int) (*snapshot.Node, error) {
	n := d.switches[guid]
	if n == nil {
		d.warn(strangeSwitch, d.line, "skipped the table of switch %v, which the topology lacks", guid)
		return nil, nil
	}
	if lid == 0 {
		return n, nil
	}
	return n, checkLID(&n.Ports[0], mad.LID(lid))
}

// checkOwner holds what a row says about the owner of its LID against the topology.
func (d *reader) checkOwner(lid mad.LID, text []byte) error {
	for len(d.checked) <= int(lid) {
		d.checked = append(d.checked, "")
	}
	if d.checked[lid] == string(text) {
		return nil
	}
	d.checked[lid] = string(text)
	_, digits, _ := strings.Cut(d.checked[lid], "portguid 0x")
	guid, err := strconv.ParseUint(digits[:min(16, len(digits))], 16, 64)
	if err != nil {
		return nil //nolint:nilerr // Rows need not name an owner.
	}
	p := d.ports[mad.GUID(guid)]
	if p == nil {
		d.warn(strangePort, d.line, "LID %d belongs to port %v, which the topology lacks", lid, mad.GUID(guid))
		return nil
	}
	return checkLID(p, lid)
}

func checkLID(p *snapshot.Port, lid mad.LID) error {
	if p.LID == 0 || lid >= p.LID && lid <= lastLID(p) {
		return nil
	}
	return fmt.Errorf("%w: %v has LID %d here and %d there; save both at the same time", ErrMismatch, p, lid, p.LID)
}
