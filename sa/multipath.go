package sa

import (
	"cmp"
	"math"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

const (
	firstGIDAt = 24
	// maxQuerySize is the longest query that means anything: a MultiPathRecord with all the GIDs that it can count.
	maxQuerySize = dataOffset + firstGIDAt + 2*math.MaxUint8*len(mad.GID{})
)

// multiPaths serves GetMulti. NumbPath bounds the whole answer, so every pair gets a path before any gets a second.
func (r *request) multiPaths() error {
	var want wire.MultiPathRecord
	padded := make([]byte, want.Size())
	copy(padded, r.data())
	_ = want.Decode(padded) // long enough
	m := &wire.MultiPath
	sources, ends := int(want.SGIDCount), int(want.SGIDCount)+int(want.DGIDCount)
	switch {
	case r.Header.Attr != wire.AttrMultiPathRecord:
		return mad.StatusUnsupportedAttr
	case !rmpp.IsActive(r.message):
		return StatusInvalidRequest
	case !r.names(m.SGIDCount.Mask() | m.DGIDCount.Mask()):
		return StatusInsufficientComponents
	}
	q := r.asPathQuery(&want)
	if err := q.validate(); err != nil {
		return err
	}
	gids := r.data()[min(firstGIDAt, len(r.data())):]
	if len(gids) < ends*len(mad.GID{}) {
		return StatusInvalidRequest
	}
	var ports []EndPort
	for gid := range slices.Chunk(gids[:ends*len(mad.GID{})], len(mad.GID{})) {
		port := r.withGID(mad.GID(gid))
		if port == nil {
			return StatusInvalidGID
		}
		ports = append(ports, port[0])
	}
	q.from.ports, q.to.ports = ports[:sources], ports[sources:]
	if err := r.mayExamine(q.pairs()); err != nil {
		return err
	}
	paths, err := q.spread()
	if err != nil {
		return err
	}
	return answerWith(r, paths)
}

// spread returns up to perPair paths in all.
func (q *pathQuery) spread() ([]wire.PathRecord, error) {
	byRank := make([][]wire.PathRecord, q.perPair)
	var last wire.PathRecord
	rank := 0
	err := q.each(func(path wire.PathRecord) bool {
		if rank++; path.SGID != last.SGID || path.DGID != last.DGID || rank == q.perPair {
			rank = 0
		}
		last, byRank[rank] = path, append(byRank[rank], path)
		return len(byRank[0]) < q.perPair
	})
	paths := slices.Concat(byRank...)
	return paths[:min(len(paths), q.perPair)], err
}

func (r *request) asPathQuery(want *wire.MultiPathRecord) pathQuery {
	m, p := &wire.MultiPath, &wire.Path
	q := pathQuery{subnet: r.Subnet, requester: r.requester, perPair: 1, missesLeft: maxMisses, want: wire.PathRecord{
		Reversible: want.Reversible, PKey: want.PKey, SL: want.SL, MTUSelector: want.MTUSelector, MTU: want.MTU, RateSelector: want.RateSelector,
		Rate: want.Rate, LifetimeSelector: want.LifetimeSelector, Lifetime: want.Lifetime,
	}}
	if r.names(m.NumbPath.Mask()) {
		q.perPair = int(cmp.Or(want.NumbPath, 1))
	}
	for from, to := range map[wire.Mask]wire.Mask{
		m.PKey.Mask(): p.PKey.Mask(), m.SL.Mask(): p.SL.Mask(), m.Reversible.Mask(): p.Reversible.Mask(),
		m.MTU.Mask(): p.MTU.Mask(), m.MTU.SelectorMask(): p.MTU.SelectorMask(),
		m.Rate.Mask(): p.Rate.Mask(), m.Rate.SelectorMask(): p.Rate.SelectorMask(),
		m.Lifetime.Mask(): p.Lifetime.Mask(), m.Lifetime.SelectorMask(): p.Lifetime.SelectorMask(),
	} {
		if r.names(from) {
			q.mask |= to
		}
	}
	return q
}
