package tenancy

import (
	"context"
	"errors"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const fullMember mad.PKey = 0x8000

// Paths asks an SA for path records, until it first fails to answer.
type Paths struct {
	client *sa.Client
	err    error
}

// NewPaths borrows service. If no SA can be reached, the verdicts say so.
func NewPaths(ctx context.Context, service *mad.Service, config sa.Config) *Paths {
	client, err := sa.NewClient(ctx, service, config)
	return &Paths{client, err}
}

func (p *Paths) examine(ctx context.Context, from, to *snapshot.Port, partition mad.PKey) Verdict {
	if p == nil {
		return verdictf(Likely, PathRecord, "not examined: a file holds no path records")
	}
	if p.err == nil {
		_, err := sa.Get(ctx, p.client, wire.Path.SLID.Is(from.LID), wire.Path.DLID.Is(to.LID), wire.Path.PKey.Is(partition|fullMember))
		switch {
		case err == nil:
			return passed
		case !errors.Is(err, sa.StatusNoRecords):
			p.err = err
		case p.mayHide(from) || p.mayHide(to):
			return verdictf(Unknown, PathRecord, "the SA hides the paths between %s and %s from this port, "+
				"which is outside their partitions; ask from one of them, or from the manager's host", label(from), label(to))
		default:
			return verdictf(No, PathRecord, "the SA has no path from %s to %s in partition %#04x", label(from), label(to), partition)
		}
	}
	return verdictf(Unknown, PathRecord, "the SA could not be asked: %v", p.err)
}

// mayHide reports whether the local port cannot talk to end. An SA then answers as if end did not exist.
func (p *Paths) mayHide(end *snapshot.Port) bool {
	local := p.client.Port()
	return end.LID != local.LID && !slices.ContainsFunc(local.PKeys, func(key mad.PKey) bool {
		theirs := membership(end, key.Partition())
		return key.Partition() != 0 && theirs != 0 && (key | theirs).IsFull()
	})
}
