package sm_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

// A slowMender mends at once and takes a second to route. After the bring-up, it may spoil either's tables.
type slowMender struct{ badMend, badRoute bool }

func (e slowMender) Mend(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	return routeBadly(ctx, s, e.badMend)
}

func (e slowMender) Route(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	time.Sleep(time.Second)
	return routeBadly(ctx, s, e.badRoute)
}

func routeBadly(ctx context.Context, s *snapshot.Snapshot, bad bool) ([]*snapshot.Table, error) {
	tables, err := routing.Auto().Route(ctx, s)
	if first := s.Origin.Peer.Node; bad && first.Forwarding != nil {
		tables[first.Index].Ports[s.Origin.LID] = snapshot.NoRoute
	}
	return tables, err
}

func TestMendedRoutesAreAuditedAndWrittenFirst(t *testing.T) {
	for engine, want := range map[slowMender]struct {
		early, late int // blocks written before Route returns, and after
		refused     bool
	}{{}: {early: 2}, {badMend: true}: {late: 2}, {badRoute: true}: {early: 2, refused: true}} {
		inLab(t, build(triangle), func(t *testing.T, l lab) {
			refused := false
			m := l.manager("a", sm.Config{Routing: engine, OnEvent: func(e sm.Event) { refused = refused || errors.Is(e.Err, sm.ErrRoutesRefused) }})
			m.after(time.Second)
			must(0, l.LinkDown("s", 2))
			_, early := m.after(time.Second / 2)
			_, late := m.after(5 * time.Second)
			if early[wire.AttrLinearFT] != want.early || late[wire.AttrLinearFT] != want.late || refused != want.refused {
				t.Errorf("%+v: got Sets %v, then %v, and refusal %v; want %+v", engine, early, late, refused, want)
			}
			checkUp(t, m.service, l.client("a"), 6, 5)
		})
	}
}
