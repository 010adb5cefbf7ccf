package sa_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func pathTo(port mad.LID) []wire.Cond[wire.PathRecord] {
	return []wire.Cond[wire.PathRecord]{wire.Path.SGID.Is(gidOf(clientLID)), wire.Path.DGID.Is(gidOf(port))}
}

func TestACachedPathDoesNotOutliveAChange(t *testing.T) {
	moved := managedStar{newStar(4), wire.SMInfo{GUID: 1}}
	moved.star[3].Node.LID = 9
	for _, polls := range []bool{false, true} {
		served(t, managedStar{newStar(4), wire.SMInfo{GUID: 1, ActivityCount: 5}}, func(t *testing.T, b *bench, _ *sa.Client) {
			if polls {
				b.takeReports(t)
			}
			port, client := b.tapped(t)
			var losses atomic.Int32
			cache, err := client.CachePaths(t.Context(), sa.PathCacheConfig{OnLoss: func(error) { losses.Add(1) }})
			succeed(t, err)
			want := func(to, lid mad.LID, wantErr error) {
				t.Helper()
				if path, err := cache.Get(t.Context(), pathTo(to)...); path.DLID != lid || !errors.Is(err, wantErr) {
					t.Errorf("polls %v: got LID %d and %v, want %d and %v", polls, path.DLID, err, lid, wantErr)
				}
			}
			for range 3 {
				want(4, 4, nil)
				time.Sleep(time.Second)
			}
			if n := len(port.requests(wire.AttrPathRecord)); n != 1 {
				t.Errorf("%d requests", n)
			}

			b.restart(t, moved)
			time.Sleep(10 * time.Second)
			if want(4, 9, nil); losses.Load() != 1 {
				t.Errorf("told of %d losses", losses.Load())
			}

			b.server.Publish(newStar(3))
			if synctest.Wait(); polls {
				time.Sleep(10 * time.Second)
			}
			want(4, 0, sa.StatusNoRecords)

			want(3, 3, nil)
			b.server.Publish(nil)
			time.Sleep(20 * time.Second)
			want(3, 0, mad.ErrTimeout)
			b.server.Publish(newStar(3))
			succeed(t, cache.Close(t.Context()))
		})
	}
}

// slowPaths returns a client of an SA that takes half a second over a path, whose DLID counts the requests.
func slowPaths(t *testing.T) (*sa.Client, *atomic.Int32) {
	requests := new(atomic.Int32)
	return fakeSA(t, func(w mad.Responder, _ mad.Request) error {
		n := requests.Add(1)
		time.Sleep(500 * time.Millisecond)
		return wire.Reply(w, wire.PathRecord{DLID: mad.LID(n)})
	}), requests
}

func TestEqualPathQueriesShareARequest(t *testing.T) {
	for quitter, wantRequests := range map[int]int32{-1: 1, 0: 2, 5: 1} {
		synctest.Test(t, func(t *testing.T) {
			client, requests := slowPaths(t)
			var callers sync.WaitGroup
			for i := range 20 {
				callers.Go(func() {
					limit, want := time.Minute, error(nil)
					if i == quitter {
						limit, want = 100*time.Millisecond, context.DeadlineExceeded
					}
					ctx, cancel := context.WithTimeout(t.Context(), limit)
					defer cancel()
					if path, err := sa.Get(ctx, client, pathTo(3)...); !errors.Is(err, want) || err == nil && path.DLID != mad.LID(wantRequests) {
						t.Errorf("caller %d got LID %d and %v", i, path.DLID, err)
					}
				})
				synctest.Wait()
			}
			callers.Wait()
			if _, err := sa.Get(t.Context(), client, pathTo(3)...); err != nil || requests.Load() != wantRequests+1 {
				t.Errorf("got %d requests, with one afterwards, and %v", requests.Load(), err)
			}
		})
	}
}

func TestResolvePathsSharesARequestAmongEqualQueries(t *testing.T) {
	served(t, newStar(4), func(t *testing.T, b *bench, _ *sa.Client) {
		port, client := b.tapped(t)
		answers := map[int]int{}
		for i, r := range client.ResolvePaths(t.Context(), func(yield func(wire.Query[wire.PathRecord]) bool) {
			for i := range 100 {
				if !yield(wire.Where(pathTo(mad.LID(i%5 + 1))...)) {
					return
				}
			}
		}) {
			if answers[i]++; i%5 == 4 && !errors.Is(r.Err, sa.StatusNoRecords) || i%5 < 4 && r.Path.DLID != mad.LID(i%5+1) || answers[i] > 1 {
				t.Errorf("query %d gave %+v", i, r)
			}
		}
		if n := len(port.requests(wire.AttrPathRecord)); n != 5 || len(answers) != 100 {
			t.Errorf("%d requests gave %d answers", n, len(answers))
		}
	})
}

func TestResolvePathsAsksAgainOnceASharedRequestIsAnswered(t *testing.T) {
	served(t, newStar(4), func(t *testing.T, b *bench, _ *sa.Client) {
		// Each query comes three times in a row, and again long after its answer.
		const rounds, distinct, copies = 3, 200, 3
		query := func(i int) wire.Query[wire.PathRecord] {
			q := wire.Where(pathTo(mad.LID(i/copies%4 + 1))...)
			q.Record.ServiceID = uint64(i / copies % distinct)
			return q
		}
		port, client := b.tapped(t)
		answers := map[int]int{}
		for i, r := range client.ResolvePaths(t.Context(), func(yield func(wire.Query[wire.PathRecord]) bool) {
			for i := 0; i < rounds*distinct*copies && yield(query(i)); {
				i++
			}
		}) {
			if answers[i]++; answers[i] > 1 || r.Path.DLID != mad.LID(i/copies%4+1) {
				t.Fatalf("answer %d to query %d is %+v", answers[i], i, r)
			}
		}
		if n := len(port.requests(wire.AttrPathRecord)); n <= distinct || n >= len(answers) || len(answers) != rounds*distinct*copies {
			t.Errorf("%d requests gave %d answers", n, len(answers))
		}
	})
}
