package sa

import (
	"context"
	"fmt"
	"iter"
	"slices"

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
		r := pathResolver{client: c, pipeline: mad.NewPipeline[pendingPath](c.service, mad.PipelineConfig{Policy: *c.general.Policy()})}
		defer r.pipeline.Close()
		r.latest = map[pathKey]int{}
		position := 0
		for q := range queries {
			r.add(position, keyOf(&q))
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
	pipeline *mad.Pipeline[pendingPath]
	request  [mad.Size]byte
	ended    bool // no later query can succeed

	// The queries that share a request form a chain in waiting, whose places are used again.
	latest  map[pathKey]int // the end of each request's chain
	waiting []waitingQuery
	free    []int
}

type waitingQuery struct {
	position int
	next     int // a place in waiting, or endOfChain
}

const endOfChain = -1

// A pendingPath has all that it takes to ask again.
type pendingPath struct {
	key   pathKey
	first int // the start of its chain
	to    mad.Addr
}

// add enters a query, and sends it unless an equal one is in flight.
func (r *pathResolver) add(position int, key pathKey) {
	place := len(r.waiting)
	if last := len(r.free) - 1; last >= 0 {
		place, r.free = r.free[last], r.free[:last]
	} else {
		r.waiting = append(r.waiting, waitingQuery{})
	}
	r.waiting[place] = waitingQuery{position, endOfChain}
	if previous, inFlight := r.latest[key]; inFlight {
		r.waiting[previous].next = place
	} else {
		r.submit(pendingPath{key: key, first: place})
	}
	r.latest[key] = place
}

func (r *pathResolver) submit(p pendingPath) {
	RawQuery{Attr: wire.AttrPathRecord, Mask: p.key.mask, Record: p.key.record[:]}.put(&r.request, mad.Get, r.client.config.SMKey)
	p.to = r.client.addr()
	r.pipeline.Submit(p.to, r.request[:], p)
}

// drain yields results until only keep queries are pending. It returns false if yield does.
func (r *pathResolver) drain(ctx context.Context, keep int, yield func(int, PathResult) bool) bool {
	for len(r.waiting)-len(r.free) > keep {
		done, _ := r.pipeline.Next(ctx)
		var result PathResult
		if done.Err == nil {
			if result.Err = checkAttr(r.request[:], done.Response.Bytes()); result.Err == nil {
				result.Err = result.Path.Decode(done.Response.Bytes()[dataOffset:])
			}
			done.Response.Release()
		} else if result.Err = r.client.diagnose(ctx, done.Tag.to, done.Err); result.Err == nil {
			r.submit(done.Tag)
			continue
		} else {
			r.ended = ctx.Err() != nil || r.client.service.Err() != nil
		}
		delete(r.latest, done.Tag.key)
		for place := done.Tag.first; place != endOfChain; place = r.waiting[place].next {
			r.free = append(r.free, place)
			if !yield(r.waiting[place].position, result) {
				return false
			}
		}
	}
	return true
}
