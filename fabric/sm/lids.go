package sm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

const maxLMC = 7

func (r LIDRange) end() int { return int(r.Base) + 1<<min(r.LMC, maxLMC) }

// A lidSpace hands out LIDs. The planes of an XDR port share a GUID, and so their LIDs.
type lidSpace struct {
	taken []bool // up to the smallest table of a switch
	given map[mad.GUID]LIDRange
}

// claim gives r to a port that has no LIDs yet, if it is valid and free.
func (l *lidSpace) claim(p *snapshot.Port, r LIDRange) {
	if isBasePort0(p) {
		r.LMC = 0
	}
	if l.has(p) || r.Base == 0 || r.LMC > maxLMC || r.Base%(1<<r.LMC) != 0 || r.end() > len(l.taken) || slices.Contains(l.taken[r.Base:r.end()], true) {
		return
	}
	l.given[p.GUID] = r
	for lid := int(r.Base); lid < r.end(); lid++ {
		l.taken[lid] = true
	}
}

func (l *lidSpace) has(p *snapshot.Port) bool { return l.given[p.GUID].Base != 0 }

// claimOwn lets a port keep the LIDs that it reports, or else the first of them.
func (l *lidSpace) claimOwn(p *snapshot.Port) {
	l.claim(p, LIDRange{p.Info.BaseLID, p.Info.LMC})
	l.claim(p, LIDRange{Base: p.Info.BaseLID})
}

// claimFree gives each remaining port one LID: the lowest free, and that of an absent port only if there is no other.
func (l *lidSpace) claimFree(ends []*snapshot.Port, remembered map[mad.GUID]LIDRange) error {
	limit := len(l.taken)
	reserved := make([]bool, limit)
	for _, r := range remembered {
		for lid := int(r.Base); lid < min(r.end(), limit); lid++ {
			reserved[lid] = true
		}
	}
	next := 1 // goes round twice
	for _, p := range ends {
		for ; !l.has(p); next++ {
			if next >= 2*limit {
				return fmt.Errorf("no LID is left for %v: the subnet has %d end ports, and can route %d LIDs", p, len(ends), limit-1)
			}
			if next >= limit || !reserved[next] {
				l.claim(p, LIDRange{Base: mad.LID(next % limit)})
			}
		}
	}
	return nil
}

// assignLIDs sets the LID and LMC of each end port, and leaves its PortInfo as it was read.
// Among equal claims, the port that is nearer to the manager wins.
func assignLIDs(s *snapshot.Snapshot, remembered map[mad.GUID]LIDRange) error {
	limit := int(mad.MaxUnicastLID) + 1
	var ends []*snapshot.Port
	for p := range usedPorts(s) {
		if p.Number == 0 {
			limit = min(limit, int(p.Node.Switch.LinearFDBCap))
		}
		if p == p.EndPort() {
			ends = append(ends, p)
		}
	}
	l := lidSpace{taken: make([]bool, limit), given: make(map[mad.GUID]LIDRange, len(ends))}
	for _, p := range ends {
		if r := remembered[p.GUID]; r == (LIDRange{p.Info.BaseLID, p.Info.LMC}) {
			l.claim(p, r)
		}
	}
	for _, p := range ends {
		if inUse(p) {
			l.claimOwn(p)
		}
	}
	for _, p := range ends {
		l.claim(p, remembered[p.GUID])
	}
	for _, p := range ends {
		l.claimOwn(p)
	}
	if err := l.claimFree(ends, remembered); err != nil {
		return err
	}
	for _, p := range ends {
		p.LID, p.LMC = l.given[p.GUID].Base, l.given[p.GUID].LMC
	}
	return nil
}

// inUse reports whether some manager has brought an end port up.
func inUse(end *snapshot.Port) bool {
	if end.Node.IsSwitch() {
		return end.Node.Switch.LinearFDBTop != 0
	}
	return end.Info.State == mad.PortActive
}

// usedLIDs marks the LIDs that ports have. The last is the highest.
func usedLIDs(s *snapshot.Snapshot) (used []bool) {
	for p := range s.EndPorts() {
		end := LIDRange{p.LID, p.LMC}.end()
		used = append(used, make([]bool, max(0, end-len(used)))...)
		for lid := int(p.LID); lid < end; lid++ {
			used[lid] = true
		}
	}
	return used
}

func (m *Manager) rememberedLIDs() map[mad.GUID]LIDRange {
	if m.memory.lids == nil {
		m.memory.lids = map[mad.GUID]LIDRange{}
	}
	if policy := m.settings.lids; policy != nil && !m.memory.lidsLoaded {
		maps.Copy(m.memory.lids, policy.Remembered())
		m.memory.lidsLoaded, m.memory.lidsSaved = true, false
	}
	return m.memory.lids
}

// rememberLIDs records the LIDs of s, and forgets the absent ports whose LIDs have gone to others.
func (m *Manager) rememberLIDs(ctx context.Context, s *snapshot.Snapshot) {
	used, lids := usedLIDs(s), make(map[mad.GUID]LIDRange, len(m.memory.lids))
	for guid, r := range m.memory.lids {
		if !slices.Contains(used[min(int(r.Base), len(used)):min(r.end(), len(used))], true) {
			lids[guid] = r
		}
	}
	for p := range s.EndPorts() {
		lids[p.GUID] = LIDRange{p.LID, p.LMC}
	}
	unchanged := m.memory.lidsSaved && maps.Equal(lids, m.memory.lids)
	if m.memory.lids = lids; unchanged || m.settings.lids == nil {
		return
	}
	err := m.settings.lids.Assigned(maps.Clone(lids))
	if m.memory.lidsSaved = err == nil; err != nil {
		m.config.Logger.WarnContext(ctx, "the LIDs could not be saved", "error", err)
	}
}
