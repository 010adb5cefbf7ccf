//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A portList is kept from a watch's events alone.
type portList struct {
	mu     sync.Mutex
	ports  map[mad.GUID]bool
	links  []mad.LID
	groups []mad.GID
	losses []error
}

func (p *portList) follow(ctx context.Context, w *sa.Watch) {
	for {
		e, err := w.Next(ctx)
		if err != nil && !errors.Is(err, sa.ErrNoticesLost) {
			return
		}
		p.mu.Lock()
		about, _ := e.Notice.Details().(*wire.GIDDetails)
		switch {
		case err != nil:
			p.losses = append(p.losses, err)
		case e.Notice.Trap == wire.TrapGIDUp:
			p.ports[about.GID.GUID()] = true
		case e.Notice.Trap == wire.TrapGIDDown:
			delete(p.ports, about.GID.GUID())
		case e.Notice.Trap == wire.TrapGroupCreated:
			p.groups = append(p.groups, about.GID)
		case e.Notice.Trap == wire.TrapLinkState:
			p.links = append(p.links, e.Notice.IssuerLID)
		}
		p.mu.Unlock()
	}
}

func (p *portList) locked(f func() bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return f()
}

func TestAWatchFollowsACablePulledWhileOpenSMRestarts(t *testing.T) {
	for _, polls := range []bool{false, true} {
		t.Run(fmt.Sprint("polls=", polls), func(t *testing.T) {
			t.Parallel()
			l, ctx := newClientLab(t), t.Context()
			const interval = 200 * time.Millisecond
			client, service := l.dial("node00005", sa.Config{CheckInterval: interval})
			_, err := service.AdvertiseSM() // or ibsim delivers no requests
			l.must(err)
			if polls {
				_, err = service.Handle(mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Report)},
					func(mad.Responder, mad.Request) error { return nil })
				l.must(err)
			}
			w, err := client.Watch(ctx, sa.WatchConfig{Existing: true})
			l.must(err)
			cache, err := client.CachePaths(ctx, sa.PathCacheConfig{MaxAge: time.Hour})
			l.must(err)
			list := &portList{ports: map[mad.GUID]bool{}}
			go list.follow(ctx, w)
			awaitPorts := func(count int) {
				t.Helper()
				l.await(fmt.Sprint("a list of the SA's ", count, " ports"), func() bool {
					want := map[mad.GUID]bool{}
					for _, node := range witnessed[wire.NodeRecord](l) {
						want[node.PortGUID] = true
					}
					return len(want) == count && list.locked(func() bool { return maps.Equal(list.ports, want) })
				})
			}
			awaitPorts(20)
			pulled := witnessed(l, wire.Node.Description.Is(wire.TextOf("node00002")))[0]
			leaf := witnessed(l, wire.Link.FromLID.Is(pulled.LID))[0].ToLID
			path := []wire.Cond[wire.PathRecord]{wire.Path.SGID.Is(client.Port().GID), wire.Path.DLID.Is(pulled.LID)}
			_, err = cache.Get(ctx, path...)
			l.must(err)
			time.Sleep(5 * interval)
			if list.locked(func() bool { return len(list.losses) > 0 }) || w.Polls() != polls {
				t.Fatalf("with nothing amiss, the losses are %v and Polls is %v", list.losses, w.Polls())
			}

			l.sm.Stop()
			l.subnet.Console(`Unlink "node00002"`)
			l.sm.Restart()
			awaitPorts(19)
			l.await("the loss and the switch", func() bool {
				return list.locked(func() bool { return len(list.losses) > 0 && slices.Contains(list.links, leaf) })
			})
			l.await("the cache to drop the path", func() bool {
				_, err := cache.Get(ctx, path...)
				return errors.Is(err, sa.StatusNoRecords)
			})

			l.subnet.Console(`ReLink "node00002"`)
			awaitPorts(20)
			_, err = l.witness.CreateGroup(ctx, labGroup, wire.JoinFull)
			l.must(err)
			l.await("the group", func() bool {
				return list.locked(func() bool {
					return slices.Equal(slices.Compact(list.groups), []mad.GID{labBroadcastGroup, labGroup})
				})
			})
			list.locked(func() bool { t.Log(list.losses); return true })
		})
	}
}
