package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
)

const (
	// maxBER is InfiniBand's limit for a link. It applies after FEC, which is built for a far higher raw rate.
	maxBER = 1e-12
	// maxModuleTemperature is the top of a commercial module's range. Its own alarm is often higher.
	maxModuleTemperature registers.Celsius = 70
)

// A registerChecker applies the rules that need the vendor's registers, and counts what it could not judge.
type registerChecker struct {
	*checker
	unjudged map[unjudged]int
}

// unjudged words one kind of thing that was not examined, as in "the fans of 3 devices (not read)".
type unjudged struct{ what, owner, why string }

func (c *checker) checkRegisters() {
	if !c.s.Parts.Has(snapshot.Registers) {
		c.skip("the modules, fans and firmware, which were not read")
		c.report.PartialCables = true
		return
	}
	r, named, modules := registerChecker{c, map[unjudged]int{}}, c.namedNodes(), 0
	for p := range c.s.Ports() {
		// Around some hosts, another node's port without its far end is not theirs.
		if registers.HasCage(p) && (p.Peer != nil || c.s.Around == nil || named[p.Node]) {
			if r.checkModule(p) {
				modules++
			}
			r.checkBER(p)
		}
	}
	r.checkFans()
	r.checkFirmware()
	c.report.PartialCables = c.report.PartialCables || modules == 0
	for _, u := range slices.SortedFunc(maps.Keys(r.unjudged), func(a, b unjudged) int {
		return cmp.Or(cmp.Compare(a.what, b.what), cmp.Compare(a.why, b.why))
	}) {
		c.skip("%s of %s (%s)", u.what, howMany(r.unjudged[u], u.owner), u.why)
	}
}

// has reports whether a reading can be judged, and otherwise counts it as not examined.
func (r registerChecker) has(what, owner string, err error) bool {
	switch {
	case errors.Is(err, registers.ErrUnsupported):
		r.unjudged[unjudged{what, owner, "not supported"}]++
	case err != nil:
		r.unjudged[unjudged{what, owner, "not read"}]++
		r.report.PartialCables = true
	}
	return err == nil
}

// checkModule reports whether p's module was read.
func (r registerChecker) checkModule(p *snapshot.Port) bool {
	m, err := registers.ModuleOf(p)
	if !registers.MayHaveModule(p) || !r.has("the modules", "port", err) {
		return false
	}
	switch limits := m.TemperatureLimits; {
	case !m.HasTemperature:
	case limits.Known() && m.Temperature >= limits.High:
		r.add(newFinding(HotModule, p, "its module is at %.1f °C, and its own alarm at %.0f °C", m.Temperature, limits.High))
	case m.Temperature > maxModuleTemperature:
		r.add(newFinding(HotModule, p, "its module is at %.1f °C, above %.0f °C", m.Temperature, maxModuleTemperature))
	}
	// The far end of a link that is down may have turned its light off.
	if p.HasLink() && m.RxPower != nil {
		r.checkLight(p, m)
	}
	return true
}

func (r registerChecker) checkLight(p *snapshot.Port, m registers.Module) {
	if !m.RxLimits.Known() {
		r.unjudged[unjudged{"the light", "module", "no limits given"}]++
		return
	}
	var dim []string
	for lane, power := range m.RxPower {
		if power < m.RxLimits.Low {
			dim = append(dim, fmt.Sprintf("%g dBm on lane %d", power, lane))
		}
	}
	if dim != nil {
		r.add(newFinding(LowLight, p, "receives %s, below its module's limit of %g dBm", joinAnd(dim), m.RxLimits.Low))
	}
}

func (r registerChecker) checkBER(p *snapshot.Port) {
	switch ber, err := registers.BEROf(p); {
	case !p.HasLink() || !r.has("the bit error rates", "linked port", err):
	case ber.Effective > maxBER:
		r.add(newFinding(HighBER, p, "its bit error rate after FEC is %.0e, above %.0e", ber.Effective, maxBER))
	case ber.Symbol > maxBER:
		r.add(newFinding(HighBER, p, "its symbol error rate is %.0e, above %.0e", ber.Symbol, maxBER))
	case ber.Bits == 0:
		r.unjudged[unjudged{"the bit error rates", "linked port", "no bits counted"}]++
	}
}

func (r registerChecker) checkFans() {
	for _, n := range r.s.Nodes {
		fans, err := registers.FansOf(n)
		if !n.IsSwitch() || !r.has("the fans", "device", err) {
			continue
		}
		var failed []string
		for _, fan := range fans {
			if fan.Failed() {
				failed = append(failed, fmt.Sprintf("fan %d is at %d rpm", fan.Tachometer, fan.RPM))
			}
		}
		if failed != nil {
			r.add(newFinding(FailedFan, &n.Ports[0], "%s", joinAnd(failed)))
		}
	}
}

// checkFirmware compares devices by PSID, since each kind of board has its own images.
func (r registerChecker) checkFirmware() {
	boards := map[string]map[registers.FirmwareVersion][]*snapshot.Node{}
	for _, n := range r.s.Nodes {
		f, err := registers.FirmwareOf(n)
		if hosts.IsAggregationNode(n) || !r.has("the firmware", "device", err) {
			continue
		}
		if f.PSID == "" {
			r.unjudged[unjudged{"the firmware", "device", "no PSID given"}]++
			continue
		}
		if boards[f.PSID] == nil {
			boards[f.PSID] = map[registers.FirmwareVersion][]*snapshot.Node{}
		}
		boards[f.PSID][f.Version] = append(boards[f.PSID][f.Version], n)
	}
	for _, psid := range slices.Sorted(maps.Keys(boards)) {
		if len(boards[psid]) > 1 {
			r.addMixedFirmware(psid, boards[psid])
		}
	}
}

// addMixedFirmware reports the devices that differ from the commonest version or, in a tie, from the newest.
func (r registerChecker) addMixedFirmware(psid string, running map[registers.FirmwareVersion][]*snapshot.Node) {
	versions := slices.SortedFunc(maps.Keys(running), func(a, b registers.FirmwareVersion) int {
		return cmp.Or(cmp.Compare(len(running[b]), len(running[a])), slices.Compare(b[:], a[:]))
	})
	var odd []string
	var ports []*snapshot.Port
	var touched []string
	for _, version := range versions[1:] {
		odd = append(odd, fmt.Sprintf("%v on %s", version, listNodes(running[version])))
		for _, n := range running[version] {
			end := hosts.Match{Node: n}.EndPorts()[0]
			ports, touched = append(ports, end), append(touched, r.hostsAt(end)...)
		}
	}
	f := newFinding(MixedFirmware, ports[0], "PSID %q has firmware %v on %s, but %s",
		psid, versions[0], howMany(len(running[versions[0]]), "device"), strings.Join(odd, "; "))
	f.Peer, f.Others, f.Hosts = nil, ports[1:], touched
	r.add(f)
}

// ofOneCable has the problems that are mended at the cable of a finding's port.
var ofOneCable = slices.Concat(degradedLink,
	[]Problem{InactiveLink, DownLink, DisabledPort, SlowerLink, MissingCable, MovedCable, NewCable, Miswired, WrongRail})

// nameCables adds the serial to each finding about one link, if the snapshot holds it.
func (c *checker) nameCables() {
	for i := range c.report.Findings {
		f := &c.report.Findings[i]
		if !slices.Contains(ofOneCable, f.Problem) || slices.ContainsFunc(f.Others, func(p *snapshot.Port) bool { return p != f.Peer }) {
			continue
		}
		switch near, far := serialAt(f.Port), serialAt(f.Peer); {
		case near != "" && far != "" && near != far:
			f.Detail += fmt.Sprintf("; serial %q here and %q at the far end", near, far)
		case near != "":
			f.Detail += fmt.Sprintf("; serial %q", near)
		case far != "":
			f.Detail += fmt.Sprintf("; serial %q at the far end", far)
		}
	}
}

// serialAt returns "" if p is nil or its module is not known.
func serialAt(p *snapshot.Port) string {
	if p == nil {
		return ""
	}
	m, _ := registers.ModuleOf(p)
	return m.Serial
}
