package opensm

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var partitionLimits = textfile.Limits{File: 16 << 20, Line: 1 << 20}

// ReadPartitions reads a partitions.conf of up to 16 MiB, which errors and warnings call name.
//
//	Default=0x7fff, ipoib : ALL=full ;
//	storage=0x20, ipoib, mtu=5 : ALL_CAS=limited, 0x2c9030001=full ;
//
// Where OpenSM would give up the file and let every port talk to every other, the error wraps [ErrMalformed].
func ReadPartitions(r io.Reader, name string) (p *Partitions, warnings []error, err error) {
	reader := partitionReader{
		result:    &Partitions{members: map[selector]map[mad.PKey]membership{}},
		warnings:  warningList{file: name},
		byName:    map[string]mad.PKey{"Default": defaultPartition},
		defined:   map[mad.PKey]bool{defaultPartition: true},
		populated: map[mad.PKey]bool{defaultPartition: true},
		generated: map[mad.PKey]int{},
		mgids:     map[mad.GID]bool{},
	}
	line, err := textfile.Lines(r, partitionLimits, reader.readLine)
	if err == nil {
		err = reader.finish()
	}
	if errors.Is(err, ErrMalformed) {
		line = reader.line
	}
	if err != nil {
		return nil, nil, located(name, line, err)
	}
	return reader.result, reader.warnings.all(), nil
}

type partitionReader struct {
	result   *Partitions
	warnings warningList

	line     int    // that an error or a warning is about
	ruleLine int    // where the last rule began
	header   []byte // of a rule whose colon is yet to come
	rule     *rule  // between its colon and its semicolon
	members  int    // how many have been read

	byName             map[string]mad.PKey
	defined, populated map[mad.PKey]bool
	generated          map[mad.PKey]int // the line of each rule that was given a key
	lastGenerated      mad.PKey
	mgids              map[mad.GID]bool
}

// A rule is what stands before a colon.
type rule struct {
	partition    mad.PKey
	standing     standing // of members that state none
	indx0, ipoib bool
	group        groupFlags
}

func (r *partitionReader) warnf(format string, args ...any) { r.warnings.add(r.line, format, args...) }

func (r *partitionReader) readLine(line int, text string) error {
	r.line = line
	for text = withoutComment(text); text != ""; {
		part, rest, ended := strings.Cut(text, ";")
		if err := r.readPart(strings.TrimSpace(part)); err != nil {
			return err
		}
		if ended && len(r.header) > 0 {
			return r.missingColon()
		}
		if ended {
			r.rule = nil
		}
		text = rest
	}
	return nil
}

// readPart reads as much of a rule as one line holds.
func (r *partitionReader) readPart(text string) error {
	if r.rule != nil || text == "" {
		return r.readMembers(text)
	}
	// Only punctuation joins two lines, or a stray line would become part of the next name.
	if len(r.header) == 0 {
		r.ruleLine = r.line
	} else if !strings.ContainsAny(string(r.header[len(r.header)-1])+text[:1], ",=:") {
		return r.missingColon()
	}
	header, members, whole := strings.Cut(text, ":")
	if r.header = append(r.header, header...); !whole {
		return nil
	}
	header, r.header = string(r.header), nil
	if err := r.readHeader(header); err != nil {
		return err
	}
	return r.readMembers(members)
}

func (r *partitionReader) missingColon() error {
	r.line = r.ruleLine
	return malformed("the rule %.40q has no colon: want NAME=PKEY,FLAGS : MEMBERS ;", r.header)
}

func (r *partitionReader) finish() error {
	switch {
	case len(r.header) > 0:
		return r.missingColon()
	case r.ruleLine == 0:
		r.line = 0
		return malformed("it has no rule; to let all ports talk, write Default=0x7fff,ipoib : ALL=full ;")
	case r.rule != nil:
		r.warnings.add(r.ruleLine, "the last rule has no semicolon: check that the file is whole")
	}
	r.result.groups = slices.DeleteFunc(r.result.groups, func(g wire.MCMemberRecord) bool { return !r.populated[g.PKey.Partition()] })
	return nil
}

func (r *partitionReader) readHeader(text string) (err error) {
	title, flags, _ := strings.Cut(text, ",")
	r.rule = &rule{group: defaultGroupFlags()}
	if r.rule.partition, err = r.partitionOf(cutItem(title)); err != nil {
		return err
	}
	for flag := range strings.SplitSeq(flags, ",") {
		if err := r.readRuleFlag(cutItem(flag)); err != nil {
			return err
		}
	}
	if r.rule.group.sl != 0 {
		r.warnf("sl=%d needs QoS, which this manager lacks: the partition uses SL 0", r.rule.group.sl)
		r.rule.group.sl = 0
	}
	if r.rule.ipoib {
		r.addBroadcastGroup()
	}
	return nil
}

// partitionOf returns the partition that a rule's NAME=PKEY stands for, which may be a new one.
func (r *partitionReader) partitionOf(title item) (mad.PKey, error) {
	if !title.hasValue && title.name != "" && title.name[0] >= '0' && title.name[0] <= '9' {
		title = item{value: title.name, hasValue: true}
	}
	n, ok := parseNumber(title.value)
	if title.hasValue && !ok {
		return 0, malformed("the P_Key %.40q is not a number, such as 0x20", title.value)
	}
	key := mad.PKey(n).Partition()
	if n > math.MaxUint16 {
		r.warnf("the P_Key %#x has more than 16 bits: it counts as %#04x", n, key)
	}
	if line, taken := r.generated[key]; taken {
		r.warnf("the P_Key %#04x was also given to the rule of line %d, which names none: the two are one partition", key, line)
	}
	if key == 0 {
		if known, ok := r.byName[title.name]; ok {
			return known, nil
		}
		for key = r.lastGenerated + 1; r.defined[key]; key++ {
			if key == defaultPartition {
				return 0, malformed("no P_Key is left for this rule")
			}
		}
		r.lastGenerated, r.generated[key] = key, r.line
	}
	r.define(key, title.name)
	return key, nil
}

// define notes a partition under its first name. One without a name goes by its key.
func (r *partitionReader) define(key mad.PKey, name string) {
	if r.defined[key] {
		return
	}
	r.defined[key] = true
	if name == "" {
		name = fmt.Sprintf("%04x", uint16(key))
	}
	if other, taken := r.byName[name]; !taken || keyOrder(key) < keyOrder(other) {
		r.byName[name] = key
	}
}

func (r *partitionReader) readRuleFlag(flag item) error {
	if known, err := r.readGroupFlag(&r.rule.group, flag); known {
		return err
	}
	switch {
	case abbreviates(flag.name, "ipoib"):
		r.rule.ipoib = true
	case abbreviates(flag.name, "defmember"):
		if usual, ok := parseStanding(flag.value); ok && flag.hasValue {
			r.rule.standing = usual
		} else {
			r.warnf("defmember is ignored: want defmember=full, limited or both")
		}
	case flag.name == "indx0":
		r.rule.indx0 = true
	default:
		r.warnf("the flag %.40q is unknown, and ignored", flag.name)
	}
	return nil
}

func (r *partitionReader) readMembers(text string) error {
	for text != "" {
		first, rest, _ := strings.Cut(text, ",")
		member := cutItem(first)
		if member.name == "mgid" {
			return r.readGroup(member.value, rest) // it takes the rest of its line
		}
		if strings.Contains(first, ":") {
			return malformed("%.40q is no member: write a GUID without colons, and end the rule of line %d with a semicolon before the next",
				strings.TrimSpace(first), r.ruleLine)
		}
		if err := r.readMember(member); err != nil {
			return err
		}
		text = rest
	}
	return nil
}

func (r *partitionReader) readMember(member item) error {
	if abbreviates(member.name, "NONE") {
		return nil
	}
	ports, ok := parseSelector(member.name)
	if !ok {
		return malformed("%.40q is no member of the rule of line %d: want a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF", member.name, r.ruleLine)
	}
	r.members++
	m := membership{standing: r.rule.standing, last: r.members}
	if r.rule.indx0 {
		m.lastIndx0 = m.last
	}
	if member.hasValue {
		if m.standing, ok = parseStanding(member.value); !ok {
			r.warnf("the membership %.40q counts as limited: want full, limited or both", member.value)
		} else if member.value == "" {
			r.warnf("the empty membership of %.40s counts as full", member.name)
		}
	}
	r.result.addMember(ports, r.rule.partition, m)
	r.populated[r.rule.partition] = true
	return nil
}

func parseSelector(name string) (ports selector, ok bool) {
	switch {
	case abbreviates(name, "ALL"):
		return selector{}, true
	case abbreviates(name, "ALL_CAS"):
		return selector{nodeType: wire.NodeCA}, true
	case abbreviates(name, "ALL_SWITCHES"):
		return selector{nodeType: wire.NodeSwitch}, true
	case abbreviates(name, "ALL_ROUTERS"):
		return selector{nodeType: wire.NodeRouter}, true
	case abbreviates(name, "SELF"):
		return selector{manager: true}, true
	}
	guid, ok := parseNumber(name)
	return selector{guid: mad.GUID(guid)}, ok && guid != 0
}

func parseStanding(text string) (s standing, ok bool) {
	switch {
	case abbreviates(text, "full"):
		return full, true
	case abbreviates(text, "both"):
		return both, true
	}
	return limited, abbreviates(text, "limited")
}

// abbreviates reports whether text stands for a keyword. OpenSM takes any start of one, and its manual has "limi".
func abbreviates(text, keyword string) bool { return strings.HasPrefix(keyword, text) }

// An item is NAME or NAME=VALUE.
type item struct {
	name, value string
	hasValue    bool
}

func cutItem(text string) item {
	name, value, hasValue := strings.Cut(text, "=")
	return item{strings.TrimSpace(name), strings.TrimSpace(value), hasValue}
}
