package sa

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestAPortDisplacesOnlyItsOwnReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, answer := replayCache{byLID: map[mad.LID]*portReplays{}}, new(wire.InformInfo)
		message := make([]byte, dataOffset)
		change := func(from mad.LID, tid mad.TID) *request {
			return &request{Header: mad.Header{TID: tid}, message: message, asker: asker{addr: mad.Addr{LID: from}}}
		}
		cache.add(change(2, 1), answer)
		cache.add(change(2, 2), answer)
		for tid := range mad.TID(maxReplays) {
			cache.add(change(3, tid), answer)
		}
		cache.noteRestart(3, 1)
		if cache.find(change(2, 2)) == nil || cache.count != shareOf(maxReplays)+2 {
			t.Errorf("after another port's flood and restart, %d are held and ours is %v", cache.count, cache.find(change(2, 2)))
		}
		cache.noteRestart(2, 1)
		if cache.find(change(2, 1)) == nil || cache.find(change(2, 2)) != nil {
			t.Error("a restart must forget all but the first change")
		}
		time.Sleep(replayTime)
		cache.add(change(4, 1), answer)
		if cache.count != 1 || len(cache.byLID) != 1 {
			t.Errorf("%d answers of %d ports are held, want 1", cache.count, len(cache.byLID))
		}
	})
}
