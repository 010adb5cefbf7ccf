package saquery

import (
	"math"
	"strings"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A query is a table that the command line can name.
type query struct {
	name, alias string
	record      wire.Attribute // only for its schema
	operands    []string       // each names the fields of its parts, between slashes
	dump        func(look) dump
}

var queries = []query{
	{"ClassPortInfo", "CPI", new(wire.ClassPortInfo), nil, look.classPortInfo},
	{"NodeRecord", "NR", new(wire.NodeRecord), []string{"lid"}, look.node},
	{"PortInfoRecord", "PIR", new(wire.PortInfoRecord), []string{"lid/port/options"}, look.port},
	{"SL2VLTableRecord", "SL2VL", new(wire.SLToVLRecord), []string{"lid/in_port/out_port"}, look.slToVL},
	{"PKeyTableRecord", "PKTR", new(wire.PKeyTableRecord), []string{"lid/port/block"}, look.pkeys},
	{"VLArbitrationTableRecord", "VLAR", new(wire.VLArbRecord), []string{"lid/port/block"}, look.vlArbitration},
	{"InformInfoRecord", "IIR", new(wire.InformInfoRecord), []string{"subscriber_gid"}, look.subscription},
	{"LinkRecord", "LR", new(wire.LinkRecord), []string{"from_lid/from_port", "to_lid/to_port"}, look.link},
	{"ServiceRecord", "SR", new(wire.ServiceRecord), nil, look.service},
	{"PathRecord", "PR", new(wire.PathRecord), nil, look.path},
	{"MCMemberRecord", "MCMR", new(wire.MCMemberRecord), nil, look.membership},
	{"LFTRecord", "LFTR", new(wire.LinearFTRecord), []string{"lid/block"}, look.linearFT},
	{"MFTRecord", "MFTR", new(wire.MulticastFTRecord), []string{"lid/position/block"}, look.multicastFT},
	{"GUIDInfoRecord", "GIR", new(wire.GUIDInfoRecord), []string{"lid/block"}, look.guids},
	{"SwitchInfoRecord", "SWIR", new(wire.SwitchInfoRecord), []string{"lid"}, look.switchInfo},
	{"SMInfoRecord", "SMIR", new(wire.SMInfoRecord), []string{"lid"}, look.manager},
}

func findQuery(name string) *query {
	for i, q := range queries {
		if strings.EqualFold(name, q.name) || strings.EqualFold(name, q.alias) {
			return &queries[i]
		}
	}
	return nil
}

// A filter is the value wanted in a field: a GID or a number.
type filter struct {
	gid    mad.GID
	number uint64
}

// filters are keyed by the name of their field.
type filters map[string]filter

func (fs filters) setUnlessZero(field string, f filter) {
	delete(fs, field)
	if f != (filter{}) {
		fs[field] = f
	}
}

// encode builds a request from the filters for which the record has a field.
func (fs filters) encode(record wire.Attribute) sa.RawQuery {
	q := sa.RawQuery{Attr: record.AttrID(), Record: make([]byte, record.Size())}
	for _, field := range record.Fields() {
		f, wanted := fs[field.Name]
		if !wanted {
			continue
		}
		q.Mask |= field.Mask
		at := span{field.Offset, field.Width}
		switch {
		case at.width == 8*len(f.gid):
			copy(at.bytes(q.Record), f.gid[:])
		case field.Name == "proxy_join":
			span{at.offset, 8}.put(q.Record, f.number*proxyJoinBits)
		default:
			at.put(q.Record, f.number)
		}
	}
	return q
}

// request builds the query's request, and asks the SA for the LIDs of any names.
func (r *run) request() (sa.RawQuery, error) {
	q := r.query
	if id := q.record.AttrID(); id == wire.AttrPathRecord || id == wire.AttrMCMemberRecord {
		return r.filters.encode(q.record), nil
	}
	wanted := filters{}
	for i, form := range q.operands[:min(len(q.operands), len(r.operands))] {
		if err := r.readOperand(wanted, strings.Split(form, "/"), r.operands[i]); err != nil {
			return sa.RawQuery{}, err
		}
	}
	return wanted.encode(q.record), nil
}

func (r *run) readOperand(wanted filters, fields []string, operand string) error {
	if fields[0] == "subscriber_gid" {
		gid, ok := parseGID(operand)
		if !ok {
			return failf(exitInvalid, "want a subscriber's GID such as fe80::2:c903:1:2, not %q", operand)
		}
		wanted[fields[0]] = filter{gid: gid}
		return nil
	}
	parts := strings.Split(operand, "/")
	lid, err := r.lid(parts[0])
	if err != nil {
		return err
	}
	wanted.setUnlessZero(fields[0], filter{number: uint64(lid)})
	for i := 1; i < min(len(fields), len(parts)); i++ {
		if n, rest := leadingNumber(parts[i]); rest != parts[i] && n != notGiven {
			wanted[fields[i]] = filter{number: r.number(fields[i], parts[i], locate(r.query.record, fields[i]).width)}
		} else if rest != "" {
			r.console.Warn("%s: ignoring %q, which is not a number", fields[i], parts[i])
		}
	}
	return nil
}

// lid reads a LID, or looks up the name that stands for one.
func (r *run) lid(text string) (mad.LID, error) {
	if text != "" && 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z' {
		return r.lidOfName(text)
	}
	if n, _ := leadingNumber(text); n == 0 || n > math.MaxUint16 {
		return 0, failf(exitInvalid, "want a LID from 1 to %d or a name that starts with a letter, not %q", math.MaxUint16, text)
	}
	return mad.LID(r.number("LID", text, 16)), nil
}
