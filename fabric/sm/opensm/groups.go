package opensm

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"strings"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	linkLocal    = 2
	maxScope     = 15
	maxSL        = 15
	maxFlowLabel = 1<<20 - 1
	// maxGroups is the number of multicast LIDs.
	maxGroups = int(mad.PermissiveLID - mad.MinMulticastLID)
)

// groupFlags are the flags of a rule, or of an mgid line, that describe multicast groups.
type groupFlags struct {
	mtu             wire.MTU
	rate            wire.Rate
	sl              mad.SL
	trafficClass    uint8
	qkey, flowLabel uint32
	scopes          uint16 // a bit for each
}

func defaultGroupFlags() groupFlags {
	usual := sm.BroadcastGroup(mad.DefaultPKey)
	return groupFlags{mtu: usual.MTU, rate: usual.Rate}
}

// readGroupFlag reports whether flag is one of a group's, and applies it if so.
func (r *partitionReader) readGroupFlag(to *groupFlags, flag item) (known bool, err error) {
	if flag.name == "" {
		return true, nil // a spare comma
	}
	n, ok := parseNumber(flag.value)
	within := func(low, high uint64) bool {
		if ok = ok && n >= low && n <= high; !ok {
			r.warnf("%s=%.40q is ignored: want a number from %d to %d", flag.name, flag.value, low, high)
		}
		return ok
	}
	// OpenSM keeps what it can of a bad MTU, rate, Q_Key or class, and makes a group that nobody can join.
	refuseUnless := func(valid bool, want string) error {
		if ok && valid {
			return nil
		}
		return malformed("%s is %.40q, want %s", flag.name, flag.value, want)
	}
	switch {
	case abbreviates(flag.name, "mtu"):
		to.mtu = wire.MTU(n)
		err = refuseUnless(n >= uint64(wire.MTU256) && n <= uint64(wire.MTU4096), "a code from 1 to 5: 4 is 2048 bytes, and 5 is 4096")
	case abbreviates(flag.name, "rate"):
		to.rate = wire.Rate(n)
		err = refuseUnless(n <= math.MaxUint8 && to.rate.Mbps() != 0, "the code of a rate: 3 is 10 Gb/s, 7 is 40, and 16 is 100")
	case abbreviates(flag.name, "scope"):
		if within(1, maxScope) {
			to.scopes |= 1 << n
		}
	case abbreviates(flag.name, "Q_Key"):
		to.qkey, err = uint32(n), refuseUnless(n <= math.MaxUint32, "a 32-bit number")
	case abbreviates(flag.name, "TClass"):
		to.trafficClass, err = uint8(n), refuseUnless(n <= math.MaxUint8, "a number from 0 to 255")
	case abbreviates(flag.name, "sl"):
		if within(0, maxSL) {
			to.sl = mad.SL(n)
		}
	case abbreviates(flag.name, "FlowLabel"):
		if within(0, maxFlowLabel) {
			to.flowLabel = uint32(n)
		}
	default:
		return false, nil
	}
	return true, err
}

// addBroadcastGroup ignores the rule's scopes, as OpenSM's code does in spite of its manual.
func (r *partitionReader) addBroadcastGroup() {
	usual, flags := sm.BroadcastGroup(r.rule.partition), r.rule.group
	flags.qkey = cmp.Or(flags.qkey, usual.QKey)
	r.addGroup(usual.MGID, linkLocal, flags)
}

// readGroup reads what follows "mgid=" on a line.
func (r *partitionReader) readGroup(address, flagList string) error {
	parsed, err := netip.ParseAddr(address)
	mgid := mad.GID(parsed.As16())
	if err != nil || !mgid.IsMulticast() {
		r.warnf("the group %.50q is left out: want a multicast GID, such as ff12:401b::1", address)
		return nil
	}
	flags := r.rule.group
	flags.trafficClass = 0 // the one flag that OpenSM does not hand down
	for text := range strings.SplitSeq(flagList, ",") {
		flag := cutItem(text)
		if known, err := r.readGroupFlag(&flags, flag); err != nil {
			return err
		} else if !known {
			r.warnf("%.40q is no flag of a group, and is ignored: an mgid takes the rest of its line", flag.name)
		}
	}
	if isIPGroup(mgid) && !r.fitIPGroup(&mgid, &flags) || r.mgids[mgid] {
		return nil
	}
	flags.scopes = cmp.Or(flags.scopes, 1<<linkLocal)
	for scope := range uint8(maxScope + 1) {
		if flags.scopes&(1<<scope) != 0 {
			r.addGroup(mgid, scope, flags)
		}
	}
	if len(r.result.groups) > maxGroups {
		return malformed("there are more groups than the %d multicast LIDs", maxGroups)
	}
	return nil
}

func isIPGroup(mgid mad.GID) bool {
	const ipv4, ipv6 = 0x401b, 0x601b
	signature := binary.BigEndian.Uint16(mgid[2:])
	return signature == ipv4 || signature == ipv6
}

// fitIPGroup gives an IP group its partition's key, and reports whether it agrees with the broadcast group, as IPoIB needs.
func (r *partitionReader) fitIPGroup(mgid *mad.GID, flags *groupFlags) bool {
	usual := sm.BroadcastGroup(r.rule.partition)
	switch key := mad.PKey(binary.BigEndian.Uint16(mgid[4:])); {
	case key != 0 && key != usual.PKey && *mgid != sm.BroadcastGroup(mad.DefaultPKey).MGID:
		r.warnf("the IP group %v is left out: it holds the P_Key %#04x, want %#04x or 0", *mgid, key, usual.PKey)
		return false
	case flags.mtu != r.rule.group.mtu || flags.rate != r.rule.group.rate:
		r.warnf("the IP group %v is left out: its mtu and rate must be those of its rule", *mgid)
		return false
	}
	binary.BigEndian.PutUint16(mgid[4:], uint16(usual.PKey))
	flags.qkey = cmp.Or(flags.qkey, usual.QKey)
	return true
}

func withScope(mgid mad.GID, scope uint8) mad.GID {
	mgid[1] = mgid[1]&0xf0 | scope
	return mgid
}

// addGroup keeps the first definition of each MGID.
func (r *partitionReader) addGroup(mgid mad.GID, scope uint8, flags groupFlags) {
	g := sm.BroadcastGroup(r.rule.partition)
	mgid, broadcast := withScope(mgid, scope), withScope(g.MGID, scope)
	if isIPGroup(mgid) && mgid != broadcast && !r.mgids[broadcast] {
		r.warnf("the IP group %v is left out: its broadcast group %v must come first, as by the flag ipoib", mgid, broadcast)
		return
	}
	if r.mgids[mgid] {
		return
	}
	r.mgids[mgid] = true
	g.MGID, g.Scope, g.QKey, g.MTU, g.Rate = mgid, scope, flags.qkey, flags.mtu, flags.rate
	g.SL, g.TrafficClass, g.FlowLabel = flags.sl, flags.trafficClass, flags.flowLabel
	if scope != linkLocal {
		g.HopLimit = math.MaxUint8
	}
	r.result.groups = append(r.result.groups, g)
}
