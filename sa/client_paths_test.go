package sa_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// pathQueries asks n times for a path to LIDs 1 to 8 in turn.
func pathQueries(n int) iter.Seq[wire.Query[wire.PathRecord]] {
	return func(yield func(wire.Query[wire.PathRecord]) bool) {
		q := wire.Where(wire.Path.SLID.Is(clientLID), wire.Path.DLID.Is(1))
		for i := 0; i < n && yield(q); i++ {
			q.Record.DLID = q.Record.DLID%8 + 1
			q.Record.ServiceID++ // the SA ignores it, and no two queries share a request
		}
	}
}

func TestResolvePathsAnswersEachQueryOnceThoughTheSAMoves(t *testing.T) {
	served(t, newStar(7), func(t *testing.T, b *bench, _ *sa.Client) {
		var reads atomic.Int32
		moved := editedPort{b.network.Attach(clientLID), func(p *mad.Port) {
			if reads.Add(1) == 1 {
				p.SMLID = 50
			}
		}}
		answered := map[int]bool{}
		for i, r := range newClient(t, madtest.NewService(t, moved, mad.Config{}), 0).ResolvePaths(t.Context(), pathQueries(400)) {
			lid := mad.LID(i%8 + 1)
			if answered[i] || lid == 8 && !errors.Is(r.Err, sa.StatusNoRecords) || lid < 8 && (r.Err != nil || r.Path.DLID != lid) {
				t.Fatalf("query %d gave %+v", i, r)
			}
			answered[i] = true
		}
		if len(answered) != 400 {
			t.Errorf("got %d results", len(answered))
		}
	})
}

func TestResolvePathsEndsEarlyWithoutALeak(t *testing.T) {
	served(t, newStar(8), func(t *testing.T, _ *bench, client *sa.Client) {
		for range client.ResolvePaths(t.Context(), pathQueries(math.MaxInt)) {
			break
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, r := range client.ResolvePaths(ctx, pathQueries(math.MaxInt)) {
			cancel()
			last = r.Err
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("the last error is %v", last)
		}
	})
}

func TestMultiPathsTakesElevenGIDs(t *testing.T) {
	served(t, newStar(12), func(t *testing.T, _ *bench, client *sa.Client) {
		var gids []mad.GID
		for lid := range mad.LID(12) {
			gids = append(gids, gidOf(lid+1))
		}
		if paths, err := collect(client.MultiPaths(t.Context(), gids[:2], gids[2:11])); len(paths) != 18 || err != nil {
			t.Errorf("got %d paths and %v", len(paths), err)
		}
		for _, destinations := range [][]mad.GID{nil, gids[2:]} {
			if paths, err := collect(client.MultiPaths(t.Context(), gids[:2], destinations)); len(paths) != 0 || err == nil {
				t.Errorf("%d destinations gave %d paths and %v", len(destinations), len(paths), err)
			}
		}
	})
}

func TestAPathTableAlwaysNamesNumbPath(t *testing.T) {
	for want, cond := range map[uint8]wire.Cond[wire.PathRecord]{127: {}, 3: wire.Path.NumbPath.Is(3)} {
		synctest.Test(t, func(t *testing.T) {
			table(t, fakeSA(t, func(w mad.Responder, r mad.Request) error {
				if mask := r.Bytes()[48:56]; mask[6] != 0x10 || r.Data()[49] != want {
					return sa.StatusInsufficientComponents
				}
				return w.Reply(nil)
			}), cond)
		})
	}
}

type indexWatcher struct {
	mad.Transport
	index *atomic.Uint32
}

func (w indexWatcher) Send(packets []mad.Packet) (int, error) {
	w.index.Store(uint32(packets[0].Addr.PKeyIndex))
	return w.Transport.Send(packets)
}

func TestThePKeyIndexCanBeChosen(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, _ *sa.Client) {
		var sent atomic.Uint32
		service := madtest.NewService(t, indexWatcher{b.network.Attach(clientLID), &sent}, mad.Config{})
		client, err := sa.NewClient(t.Context(), service, sa.Config{PKeyIndex: new(uint16(3))})
		succeed(t, err)
		if _, err = client.Info(t.Context()); sent.Load() != 3 {
			t.Errorf("sent with index %d, and got %v", sent.Load(), err)
		}
	})
}

func BenchmarkResolvePaths(b *testing.B) {
	// The services of a bench record call sites, which would swamp the figure.
	var network madtest.Network
	smService, service := mad.NewService(network.Attach(madtest.SMLID), mad.Config{}), mad.NewService(network.Attach(clientLID), mad.Config{})
	defer smService.Close()
	defer service.Close()
	server, err := sa.NewServer(smService, sa.ServerConfig{})
	if err != nil {
		b.Fatal(err)
	}
	defer server.Close()
	server.Publish(newStar(8))
	client := newClient(b, service, 0)
	b.ReportAllocs()
	b.ResetTimer()
	for _, r := range client.ResolvePaths(b.Context(), pathQueries(b.N)) {
		if r.Err != nil {
			b.Fatal(r.Err)
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "queries/s")
}
