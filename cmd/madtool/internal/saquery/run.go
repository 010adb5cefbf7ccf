package saquery

import (
	"cmp"
	"context"
	"errors"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// flushSize is the capacity of a Linux pipe.
const flushSize = 64 << 10

// errEnough leaves a table early.
var errEnough = errors.New("no more records are needed")

// A run is a command at work.
type run struct {
	*Command
	ctx    context.Context
	client *sa.Client
	look   look
	out    []byte // not yet written
}

// A report prints what an option selects.
type report func(*run) error

// Attribute returns the kind of record that the command line asks for, or 0 if it asks for a report such as --list.
func (c *Command) Attribute() mad.AttrID {
	if c.report != nil {
		return 0
	}
	return c.query.record.AttrID()
}

// Run asks the SA, and prints records while the rest arrive.
func (c *Command) Run(ctx context.Context, client *sa.Client, names fabric.NameMap) error {
	r := &run{Command: c, ctx: ctx, client: client, look: look{names: names, showKeys: c.ShowKeys}}
	for i, field := range []string{"slid", "dlid"} {
		if c.pathEnds[i] == "" {
			continue
		}
		lid, err := r.lid(c.pathEnds[i])
		if err != nil {
			return err
		}
		c.filters.setUnlessZero(field, filter{number: uint64(lid)})
	}
	show := c.report
	if show == nil {
		show = (*run).table
	}
	err := show(r)
	return cmp.Or(err, r.flush())
}

func (r *run) flush() error {
	if len(r.out) == 0 {
		return nil
	}
	_, err := r.console.Stdout.Write(r.out)
	r.out = r.out[:0]
	// A table that has arrived whole would otherwise go on printing after Ctrl-C.
	return queryFailed(cmp.Or(err, context.Cause(r.ctx)))
}

// each lends visit the records of a table. The heading is printed unless the SA refuses.
func (r *run) each(q sa.RawQuery, heading string, visit func(record []byte) error) error {
	rows := r.client.Rows(r.ctx, q)
	defer rows.Close()
	more := rows.Next()
	if rows.Err() == nil {
		r.out = append(r.out, heading...)
	}
	for ; more; more = rows.Next() {
		err := visit(rows.Record())
		if err == nil && len(r.out) >= flushSize {
			err = r.flush()
		}
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return queryFailed(rows.Err())
}

func (r *run) print(q sa.RawQuery, heading string, d dump) error {
	return r.each(q, heading, func(record []byte) error {
		r.out = d(r.out, record)
		return nil
	})
}

func (r *run) table() error {
	switch r.query.record.AttrID() {
	case wire.AttrClassPortInfo:
		return r.classPortInfo()
	case wire.AttrSwitchInfoRecord:
		info, err := r.client.Info(r.ctx)
		saved := errors.Is(err, sasubnet.ErrLacks) // a snapshot has all that the switch gave
		if err != nil && !saved {
			return queryFailed(err)
		}
		r.look.multicastTop = saved || info.CapabilityMask2&wire.SACap2MulticastFDBTop != 0
	}
	q, err := r.request()
	if err != nil {
		return err
	}
	return r.print(q, "", r.query.dump(r.look))
}

func (r *run) classPortInfo() error {
	info, err := r.client.Info(r.ctx)
	if err != nil {
		return queryFailed(err)
	}
	record := make([]byte, info.Size())
	info.Put(record)
	r.out = r.look.classPortInfo()(r.out, record)
	return nil
}

func (r *run) managers() error {
	list := func(heading string, capability wire.CapMask) error {
		q := filters{"capability_mask": {number: uint64(capability)}}.encode(new(wire.PortInfoRecord))
		q.Modifier = sa.MatchCapabilities
		return r.print(q, heading, r.look.managerPort())
	}
	if err := list("IsSM ports\n", wire.CapIsSM); err != nil {
		return err
	}
	return list("\nIsSMdisabled ports\n", wire.CapSMDisabled)
}

func (r *run) groups() error {
	return r.print(sa.RawQuery{Attr: wire.AttrMCMemberRecord}, "", r.look.group())
}

func (r *run) members() error {
	names, err := r.portNames()
	if err != nil {
		return err
	}
	all := sa.RawQuery{Attr: wire.AttrMCMemberRecord}
	if len(r.operands) == 0 {
		return r.print(all, "", member(names))
	}
	wanted, mlid, d := r.number("MLID", r.operands[0], 64), locate(new(wire.MCMemberRecord), "mlid"), memberPort(names)
	return r.print(all, "", func(dst, record []byte) []byte {
		if mlid.number(record) != wanted {
			return dst
		}
		return d(dst, record)
	})
}
