package ring_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/madstack/madstack/internal/ring"
)

func TestOrderSurvivesWrappingAndGrowth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var q ring.Queue[int]
	for pushed, popped := 0, 0; pushed < 5000; {
		if q.Len() == 0 || random.IntN(5) < 3 {
			q.Push(pushed)
			pushed++
		} else if got := q.Pop(); got == popped {
			popped++
		} else {
			t.Fatalf("popped %d, want %d", got, popped)
		}
		if q.Len() != pushed-popped || q.Len() > 0 && *q.Back() != pushed-1 {
			t.Fatalf("%d are queued, want %d to %d", q.Len(), popped, pushed)
		}
	}
}

func Example() {
	var q ring.Queue[string]
	q.Push("first")
	q.Push("second")
	fmt.Println(q.Pop(), q.Len())
	// Output: first 1
}
