package routing

import (
	"runtime"
	"sync"
)

// maxParts bounds the memory of work that is shared out, since each part may have its own copy of the channels.
const maxParts = 4

// inParts runs the parts of a job side by side, one for each core. The result must not depend on their number.
func inParts(work func(part, parts int)) {
	parts := min(runtime.GOMAXPROCS(0), maxParts)
	var running sync.WaitGroup
	for part := range parts {
		running.Go(func() { work(part, parts) })
	}
	running.Wait()
}
