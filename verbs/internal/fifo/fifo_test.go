package fifo

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var q Queue[int]
	var want []int
	for i := range 10_000 {
		switch step := random.IntN(100); {
		case step == 0:
			odd := func(n int) bool { return n%2 == 1 }
			q.DeleteFunc(odd)
			want = slices.DeleteFunc(want, odd)
		case step < 55 || len(want) == 0:
			q.Push(i)
			want = append(want, i)
		default:
			if got := q.Pop(); got != want[0] {
				t.Fatalf("step %d: got %d, want %d", i, got, want[0])
			}
			want = want[1:]
		}
		if q.Len() != len(want) || len(q.items) > 2*len(want) {
			t.Fatalf("step %d: %d items in %d places, want %d", i, q.Len(), len(q.items), len(want))
		}
	}
}
