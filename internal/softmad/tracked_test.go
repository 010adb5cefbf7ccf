package softmad

import (
	"math/rand/v2"
	"testing"
)

func TestTrackTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, model := newTrackTable(), map[trackKey]*request{}
	for step := range 50_000 {
		key := trackKey(random.Uint64N(4)<<32 | random.Uint64N(1000))
		r := table.find(key)
		switch {
		case r != model[key]:
			t.Fatalf("step %d: key %#x finds %p, want %p", step, key, r, model[key])
		case r == nil:
			model[key] = &request{key: key}
			table.add(model[key])
		default:
			table.remove(r)
			delete(model, key)
		}
	}
}
