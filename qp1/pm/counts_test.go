package pm

import (
	"math/rand/v2"
	"testing"
)

func TestCountsBehaveAsAnArray(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var got counts
	var want [numCounters]uint64
	for step := range 1000 {
		counter, count := Counter(random.IntN(len(want))), random.Uint64()*random.Uint64N(2)
		earlier, before := got, want[counter]
		got.set(counter, count)
		want[counter] = count
		var inOrder counts
		for counter := range numCounters {
			inOrder.set(counter, want[counter])
			if got.get(counter) != want[counter] {
				t.Fatalf("step %d: %v is %d, want %d", step, counter, got.get(counter), want[counter])
			}
		}
		if got != inOrder || earlier.get(counter) != before {
			t.Fatalf("step %d: equal counts differ, or a copy has changed", step)
		}
	}
}
