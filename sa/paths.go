package sa

import (
	"cmp"
	"math"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	pathRecordSize = 64
	// maxMisses is how many pairs a query may try in vain: about a second's work.
	maxMisses = 1 << 24
)

// A pathEnd is the ports that one end of a path query admits, and their LID if it names one.
type pathEnd struct {
	ports []EndPort
	lid   mad.LID
}

// lids returns the first LID to use on port, and how many there are.
func (e pathEnd) lids(port *EndPort) (mad.LID, int) {
	if e.lid != 0 {
		return e.lid, 1
	}
	return port.Node.LID, port.lidCount()
}

func (e pathEnd) lidTotal() (total int) {
	for i := range e.ports {
		_, count := e.lids(&e.ports[i])
		total += count
	}
	return total
}

// A pathQuery is a PathRecord query, resolved against the subnet.
type pathQuery struct {
	subnet    Subnet
	requester *EndPort
	want      wire.PathRecord
	mask      wire.Mask
	from, to  pathEnd
	perPair   int
	// missesLeft ends a search that finds little, which no limit on its answer would.
	missesLeft int
}

func (s *Server) paths(r *request) error {
	q := pathQuery{subnet: r.Subnet, requester: r.requester, mask: r.mask, perPair: math.MaxInt, missesLeft: maxMisses}
	if q.want.Decode(r.data()) != nil {
		return StatusInvalidRequest
	}
	if err := q.validate(); err != nil {
		return err
	}
	if q.has(wire.Path.DGID.Mask()) && q.want.DGID.IsMulticast() || q.has(wire.Path.DLID.Mask()) && q.want.DLID.IsMulticast() {
		return answerWith(r, s.groupPaths(r.asker, &q.want))
	}
	var fromOK, toOK bool
	q.from, fromOK = r.pathEnd(q.has(wire.Path.SGID.Mask()), q.want.SGID, q.has(wire.Path.SLID.Mask()), q.want.SLID)
	q.to, toOK = r.pathEnd(q.has(wire.Path.DGID.Mask()), q.want.DGID, q.has(wire.Path.DLID.Mask()), q.want.DLID)
	if !fromOK || !toOK {
		return StatusInvalidRequest
	}
	if err := r.mayExamine(q.pairs()); err != nil {
		return err
	}
	if r.Header.Method == mad.Get {
		return r.onePath(&q)
	}
	if q.has(wire.Path.NumbPath.Mask()) {
		q.perPair = int(q.want.NumbPath)
	}
	t, err := r.newTable(new(wire.PathRecord), q.mostPaths())
	if err != nil {
		return err
	}
	if err := q.each(func(path wire.PathRecord) bool {
		path.Put(t.next())
		return true
	}); err != nil {
		return err
	}
	return r.replyTable(t)
}

// onePath is the SA's most frequent answer, so it allocates nothing.
func (r *request) onePath(q *pathQuery) error {
	var encoded [pathRecordSize]byte
	count := 0
	q.perPair = 1
	if err := q.each(func(path wire.PathRecord) bool {
		path.Put(encoded[:])
		count++
		return count < 2
	}); err != nil {
		return err
	}
	if err := onlyOne(count); err != nil {
		return err
	}
	return r.replyEncoded(encoded[:])
}

func (q *pathQuery) has(bits wire.Mask) bool { return q.mask&bits != 0 }

func (q *pathQuery) validate() error {
	switch id := wire.Path.ServiceID.Mask(); {
	case q.has(id) && q.mask&id != id:
		return StatusInsufficientComponents
	case q.has(wire.Path.MTU.Mask()) && q.want.MTUSelector != wire.SelectorBest && q.want.MTU.Bytes() == 0,
		q.has(wire.Path.Rate.Mask()) && q.want.RateSelector != wire.SelectorBest && q.want.Rate.Mbps() == 0:
		return StatusInvalidRequest
	}
	return nil
}

// pathEnd fails if the GID and the LID belong to different ports.
func (v *view) pathEnd(hasGID bool, gid mad.GID, hasLID bool, lid mad.LID) (pathEnd, bool) {
	switch {
	case hasGID && hasLID:
		byGID, byLID := v.withGID(gid), v.withLID(lid)
		if byGID == nil || byLID == nil {
			return pathEnd{}, true
		}
		return pathEnd{byLID, lid}, &byGID[0] == &byLID[0]
	case hasGID:
		return pathEnd{ports: v.withGID(gid)}, true
	case hasLID:
		return pathEnd{v.withLID(lid), lid}, true
	}
	return pathEnd{ports: v.ports}, true
}

// mostPaths bounds the answer without walking a single route.
func (q *pathQuery) mostPaths() int {
	const mostPerPair = 1 << 14
	return min(q.from.lidTotal()*q.to.lidTotal(), q.pairs()*min(q.perPair, mostPerPair))
}

// pairs returns how many pairs of ports the query admits.
func (q *pathQuery) pairs() int { return len(q.from.ports) * len(q.to.ports) }

func (q *pathQuery) each(yield func(wire.PathRecord) bool) error {
	for i := 0; i < len(q.from.ports) && q.perPair > 0; i++ {
		from := &q.from.ports[i]
		if !q.requester.sees(from) {
			continue
		}
		for j := range q.to.ports {
			if to := &q.to.ports[j]; !q.requester.sees(to) {
				q.missesLeft--
			} else if !q.eachOfPair(from, to, yield) {
				return nil
			}
			if q.missesLeft < 0 {
				return StatusNoResources
			}
		}
	}
	return nil
}

// eachOfPair prefers the paths whose two LIDs have the same offset, since no two of those share a LID.
func (q *pathQuery) eachOfPair(from, to *EndPort, yield func(wire.PathRecord) bool) bool {
	path := wire.PathRecord{
		SGID: from.gid(), DGID: to.gid(), PKey: q.partition(from, to),
		MTUSelector: wire.SelectorExactly, RateSelector: wire.SelectorExactly, LifetimeSelector: wire.SelectorExactly,
	}
	if path.PKey == 0 {
		q.missesLeft--
		return true
	}
	firstSLID, slids := q.from.lids(from)
	firstDLID, dlids := q.to.lids(to)
	left := q.perPair
	for n := 0; n < 2*slids*dlids && left > 0; n++ {
		preference, i, j := n/(slids*dlids), n/dlids%slids, n%dlids
		if (i == j) != (preference == 0) {
			continue
		}
		path.SLID, path.DLID, path.Preference = firstSLID+mad.LID(i), firstDLID+mad.LID(j), uint8(preference)
		if route, ok := q.route(&path, from, to); !ok || !q.fit(&path, route) {
			q.missesLeft--
			continue
		}
		left--
		if !yield(path) {
			return false
		}
	}
	return true
}

// route returns what the way between a path's LIDs offers, and marks the path as reversible if there
// is a way back on its SL. A reversible path offers only what both ways do, so that it can be used on both.
func (q *pathQuery) route(path *wire.PathRecord, from, to *EndPort) (Route, bool) {
	route, ok := q.subnet.Route(from.Node.LID, path.DLID)
	if !ok {
		return Route{}, false
	}
	if q.has(wire.Path.SL.Mask()) {
		if !route.takes(q.want.SL) {
			return Route{}, false
		}
		route.SL = q.want.SL
	}
	back, ok := q.subnet.Route(to.Node.LID, path.SLID)
	if ok && !q.has(wire.Path.SL.Mask()) {
		route.SL = cmp.Or(route.SL, back.SL)
	}
	if path.Reversible = ok && back.takes(route.SL); !path.Reversible {
		return route, !q.has(wire.Path.Reversible.Mask()) || !q.want.Reversible
	}
	route.MTU, route.Lifetime = min(route.MTU, back.MTU), max(route.Lifetime, back.Lifetime)
	if back.Rate != route.Rate && back.Rate.Compare(route.Rate) < 0 {
		route.Rate = back.Rate
	}
	return route, true
}

// partition returns the key that the path carries, or 0 if the ports cannot talk.
func (q *pathQuery) partition(from, to *EndPort) mad.PKey {
	if !q.has(wire.Path.PKey.Mask()) {
		return from.sharedKey(to)
	}
	if from.canTalk(to, q.want.PKey) {
		return q.want.PKey
	}
	return 0
}

// fit fills in what the route offers, lowered as far as the query asks, and reports whether that satisfies it.
func (q *pathQuery) fit(path *wire.PathRecord, route Route) bool {
	path.MTU, path.Rate, path.Lifetime, path.SL = route.MTU, route.Rate, route.Lifetime, route.SL
	bounded := wire.Path.MTU.Mask() | wire.Path.Rate.Mask() | wire.Path.Lifetime.Mask()
	if !q.has(bounded) {
		return true
	}
	w := &q.want
	if q.has(wire.Path.MTU.Mask()) {
		path.MTU = lowered(path.MTU, w.MTU, q.selector(wire.Path.MTU.SelectorMask(), w.MTUSelector), wire.MTU256)
	}
	if q.has(wire.Path.Lifetime.Mask()) {
		path.Lifetime = lowered(path.Lifetime, w.Lifetime, q.selector(wire.Path.Lifetime.SelectorMask(), w.LifetimeSelector), 0)
	}
	if q.has(wire.Path.Rate.Mask()) && q.selector(wire.Path.Rate.SelectorMask(), w.RateSelector) == wire.SelectorLess {
		path.Rate = rateBelow(path.Rate, w.Rate)
	}
	selectors := wire.Path.MTU.SelectorMask() | wire.Path.Rate.SelectorMask() | wire.Path.Lifetime.SelectorMask()
	return path.Matches(w, q.mask&(bounded|selectors))
}

func (q *pathQuery) selector(bit wire.Mask, given wire.Selector) wire.Selector {
	if q.has(bit) {
		return given
	}
	return wire.SelectorExactly
}

// lowered returns the largest code up to offered that could satisfy the selector.
func lowered[T ~uint8](offered, bound T, selector wire.Selector, least T) T {
	switch {
	case selector == wire.SelectorExactly:
		return min(offered, bound)
	case selector == wire.SelectorLess && bound > least:
		return min(offered, bound-1)
	}
	return offered
}

// rateBelow returns the fastest rate up to offered that is slower than bound, or else offered.
func rateBelow(offered, bound wire.Rate) wire.Rate {
	const codes = 64
	if offered.Compare(bound) < 0 {
		return offered
	}
	best, bestMbps := offered, 0
	for rate := range wire.Rate(codes) {
		if mbps := rate.Mbps(); mbps > bestMbps && rate.Compare(bound) < 0 {
			best, bestMbps = rate, mbps
		}
	}
	return best
}
