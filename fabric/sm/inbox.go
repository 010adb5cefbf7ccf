package sm

import (
	"sync"

	"github.com/madstack/madstack/mad/wire"
)

// A signal is a pending piece of work. Raising it twice is the same as once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) lower() {
	select {
	case <-s:
	default:
	}
}

// work is what the next sweep has been asked to do.
type work struct {
	full     bool // read every port
	periodic bool // the sweep interval has passed
	settings *settings
	// traps are reported once the SA knows what they are about.
	traps   []wire.Notice
	waiters []chan<- error
}

func (w *work) answer(err error) {
	for _, done := range w.waiters {
		done <- err
	}
	w.waiters = nil
}

// An inbox gathers work from any goroutine.
type inbox struct {
	filled signal

	mu   sync.Mutex
	work work
}

func (in *inbox) add(change func(*work)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.work)
	in.filled.raise()
}

func (in *inbox) take() work {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := in.work
	in.work = work{}
	in.filled.lower()
	return w
}

// release answers those who wait for a sweep that will not come.
func (in *inbox) release(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.work.answer(err)
}
