//go:build interop

package infiniband

import (
	"context"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/umad"
)

// The kernel gives the port's Reports to the first of two programs, so the second polls. Both see a cable pulled.
func (h host) testWatch(t *testing.T, s *lab.Subnet) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var watches [2]*sa.Watch
	var pulled wire.NodeRecord
	for i := range watches {
		service := madtest.NewService(t, h.open(t, umad.Config{}), mad.Config{})
		client, err := sa.NewClient(ctx, service, sa.Config{})
		must(t, err)
		defer func() { must(t, client.Close(context.Background())) }()
		watches[i], err = client.Watch(ctx, sa.WatchConfig{Traps: []wire.TrapNumber{wire.TrapGIDDown}, Interval: time.Second})
		must(t, err)
		pulled, err = sa.Get(ctx, client, wire.Node.Description.Is(wire.TextOf("node00002")))
		must(t, err)
	}
	s.For(t).Console(`Unlink "node00002"`)
	for i, w := range watches {
		e, err := w.Next(ctx)
		must(t, err)
		if polls := i == 1; w.Polls() != polls || e.Inferred != polls || e.Notice.Details().(*wire.GIDDetails).GID.GUID() != pulled.PortGUID {
			t.Errorf("watch %d: Polls is %v, and it gave %+v", i, w.Polls(), e)
		}
	}
}
