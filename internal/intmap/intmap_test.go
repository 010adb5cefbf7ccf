package intmap_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/madstack/madstack/internal/intmap"
)

func Example() {
	var counts intmap.Map[uint64, int]
	*counts.At(7) += 2
	fmt.Println(counts.Get(7), counts.Get(8), counts.Len())
	// Output: 2 0 1
}

func TestAMapAgreesWithGos(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := 1; size < 300; size++ { // in a small map, searches often wrap around
		keys := make([]uint64, size) // the first stays 0
		for i := range keys[1:] {
			keys[i+1] = random.Uint64()
		}
		var m intmap.Map[uint64, int]
		model := map[uint64]int{}
		for step := range 1000 {
			key := keys[random.IntN(size)]
			if m.Get(key) != model[key] || m.Len() != len(model) {
				t.Fatalf("step %d: key %#x has %d among %d, want %d among %d", step, key, m.Get(key), m.Len(), model[key], len(model))
			}
			if random.IntN(2) == 0 {
				*m.At(key)++
				model[key]++
			} else {
				m.Delete(key)
				delete(model, key)
			}
		}
	}
}
