package sa

import (
	"context"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/madstack/madstack/internal/intmap"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// mostPathsPerPair is the largest NumbPath.
const mostPathsPerPair = 127

// MultiPaths yields paths from the sources to the destinations, as [Table]
// does. It takes 11 GIDs in all. NumbPath limits the whole answer, and is 127 unless given.
func (c *Client) MultiPaths(ctx context.Context, sources, destinations []mad.GID, conds ...wire.Cond[wire.MultiPathRecord]) iter.Seq2[wire.PathRecord, error] {
	q := wire.Where(slices.Concat([]wire.Cond[wire.MultiPathRecord]{wire.MultiPath.NumbPath.Is(mostPathsPerPair)}, conds)...)
	if most := len(q.Record.GIDs); len(sources) == 0 || len(destinations) == 0 || len(sources)+len(destinations) > most {
		err := fmt.Errorf("a multipath query takes at least one source, at least one destination and at most %d in all, not %d and %d",
			most, len(sources), len(destinations))
		return func(yield func(wire.PathRecord, error) bool) { yield(wire.PathRecord{}, err) }
	}
	copy(q.Record.GIDs[:], slices.Concat(sources, destinations))
	q.Record.SGIDCount, q.Record.DGIDCount = uint8(len(sources)), uint8(len(destinations))
	q.Mask |= wire.MultiPath.SGIDCount.Mask() | wire.MultiPath.DGIDCount.Mask()
	return records[wire.PathRecord](ctx, c, mad.GetMulti, rawQuery(q))
}

// A PathResult is the outcome of one query of [Client.ResolvePaths].
type PathResult struct {
	Path wire.PathRecord
	// Err is what [Get] would have returned.
	Err error
}

// ResolvePaths gets one path for each query, with the service's Window of them
// in flight and no allocation for each. It yields every query's position, from
// 0, and result, in the order in which they complete. Equal queries that it
// has read and not yet answered share one request.
//
// It reads two windows ahead, so queries must not wait for results. When ctx
// or the service ends, it fails the queries that it has read and reads no more.
func (c *Client) ResolvePaths(ctx context.Context, queries iter.Seq[wire.Query[wire.PathRecord]]) iter.Seq2[int, PathResult] {
	return func(yield func(int, PathResult) bool) {
		r := pathResolver{client: c, seed: maphash.MakeSeed()}
		r.pipeline = mad.NewPipeline[*pendingPath](c.service, mad.PipelineConfig{Policy: *c.general.Policy()})
		defer r.pipeline.Close()
		position := 0
		for q := range queries {
			r.add(position, &q)
			position++
			if r.ended {
				break // only now, so that a result cut short always has an error
			}
			if !r.drain(ctx, 2*r.pipeline.Window()-1, yield) {
				return
			}
		}
		r.drain(ctx, 0, yield)
	}
}

type pathResolver struct {
	client   *Client
	pipeline *mad.Pipeline[*pendingPath]
	request  [mad.Size]byte
	ended    bool // no later query can succeed

	unanswered int // queries
	seed       maphash.Seed
	byHash     intmap.Map[uint64, *pendingPath]
	spare      []*pendingPath
}

// A pendingPath is one request, with all that it takes to ask again.
type pendingPath struct {
	key      pathKey
	hash     uint64
	to       mad.Addr
	position int   // of the first query
	sharers  []int // the positions of equal ones
}

// add enters a query, and sends it unless an equal one is in flight.
func (r *pathResolver) add(position int, q *wire.Query[wire.PathRecord]) {
	r.unanswered++
	if len(r.spare) == 0 {
		r.spare = append(r.spare, new(pendingPath))
	}
	p := r.spare[len(r.spare)-1] // it stays spare if the query shares a request
	p.key.mask = q.Mask
	q.Record.Put(p.key.record[:])
	p.hash = maphash.Bytes(r.seed, p.key.record[:]) ^ uint64(p.key.mask)
	known := r.byHash.At(p.hash)
	if first := *known; first != nil && first.key == p.key {
		first.sharers = append(first.sharers, position)
		return
	}
	*known, r.spare = p, r.spare[:len(r.spare)-1]
	p.position, p.sharers = position, p.sharers[:0]
	r.submit(p)
}

func (r *pathResolver) submit(p *pendingPath) {
	RawQuery{Attr: wire.AttrPathRecord, Mask: p.key.mask, Record: p.key.record[:]}.put(&r.request, mad.Get, r.client.config.SMKey)
	p.to = r.client.addr()
	r.pipeline.Submit(p.to, r.request[:], p)
}

// drain yields results until only keep queries are pending. It returns false if yield does.
func (r *pathResolver) drain(ctx context.Context, keep int, yield func(int, PathResult) bool) bool {
	for r.unanswered > keep {
		done, _ := r.pipeline.Next(ctx)
		p := done.Tag
		var result PathResult
		if done.Err == nil {
			response := done.Response.Bytes()
			if result.Err = checkAttr(r.request[:], response); result.Err == nil {
				result.Err = result.Path.Decode(response[dataOffset:])
			}
			done.Response.Release()
		} else if result.Err = r.client.diagnose(ctx, p.to, done.Err); result.Err == nil {
			r.submit(p)
			continue
		} else {
			r.ended = ctx.Err() != nil || r.client.service.Err() != nil
		}
		r.byHash.Delete(p.hash)
		r.unanswered -= 1 + len(p.sharers)
		r.spare = append(r.spare, p)
		if !yield(p.position, result) {
			return false
		}
		for _, position := range p.sharers {
			if !yield(position, result) {
				return false
			}
		}
	}
	return true
}
