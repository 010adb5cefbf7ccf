package mad_test

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
)

func panicsStale(use func()) (stale bool) {
	defer func() {
		err, _ := recover().(error)
		stale = errors.Is(err, mad.ErrStale)
	}()
	use()
	return false
}

func mustGet(t *testing.T, pool *mad.Pool, size int) mad.Buf {
	t.Helper()
	b, err := pool.Get(size)
	if err != nil {
		t.Error(err)
	}
	return b
}

func TestDoubleReleaseAndStaleUseAreCaughtAfterTheSlotIsReused(t *testing.T) {
	for _, size := range []int{0, 256, 257, 65536, 65537} {
		pool := mad.NewPool(mad.PoolConfig{})
		old := mustGet(t, pool, size)
		copy(old.Bytes(), pattern(size))
		old.Release()
		fresh := mustGet(t, pool, size)
		for _, stale := range []mad.Buf{old, {}} {
			if stale.Valid() || !panicsStale(stale.Release) || !panicsStale(func() { stale.Bytes() }) {
				t.Errorf("size %d: a stale handle went unnoticed", size)
			}
		}
		if !bytes.Equal(fresh.Bytes(), make([]byte, size)) || len(pool.Held()) != 1 {
			t.Errorf("size %d: the new owner's buffer is dirty, or was freed", size)
		}
	}
}

func TestADebugPoolOverwritesReleasedBytes(t *testing.T) {
	b := mustGet(t, mad.NewPool(mad.PoolConfig{Debug: true}), 8)
	kept := b.Bytes()
	b.Release()
	if bytes.Contains(kept, []byte{0}) {
		t.Errorf("released bytes are %x", kept)
	}
}

func TestGetAndReleaseFromManyGoroutines(t *testing.T) {
	pool := mad.NewPool(mad.PoolConfig{})
	contested := mustGet(t, pool, 1)
	var winners atomic.Int32
	var workers sync.WaitGroup
	for id := range byte(16) {
		workers.Go(func() {
			if !panicsStale(contested.Release) {
				winners.Add(1)
			}
			for i := range 2000 {
				b := mustGet(t, pool, 1+i%700)
				b.Bytes()[0] = id
				if runtime.Gosched(); b.Bytes()[0] != id {
					t.Error("two owners share a buffer")
				}
				b.Release()
			}
		})
	}
	workers.Wait()
	if winners.Load() != 1 || len(pool.Held()) != 0 {
		t.Errorf("%d releases of one buffer succeeded, and %d are held", winners.Load(), len(pool.Held()))
	}
}

func TestCloseNamesAnUnreleasedResponseWhichStaysValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := newScript(t)
		s := mad.NewService(link, mad.Config{Pool: mad.PoolConfig{Debug: true}})
		call := start(t, s, request(mad.Get))
		sent := link.takeOne()
		link.deliver(answer(sent, 0, 1))
		time.Sleep(time.Minute)

		began := time.Now()
		report, ok := errors.AsType[*mad.LeakReport](s.Close())
		if !ok || len(report.Leaks) != 1 || time.Since(began) != 0 {
			t.Fatalf("after %v, Close reported %v", time.Since(began), report)
		}
		leak := report.Leaks[0]
		want := mad.Leak{Class: mad.ClassSA, Attr: testAttr, TID: header(sent).TID, Age: time.Minute, Site: leak.Site}
		if leak != want || !strings.Contains(leak.Site, "peer_test.go:") || !strings.Contains(report.Error(), leak.Site) {
			t.Errorf("leak is %+v, want %+v", leak, want)
		}
		call.expectData(t, 1) // releases after Close
		expectHeld(t, s, 0)
		start(t, s, request(mad.Get)).expectError(t, mad.ErrClosed)
	})
}
