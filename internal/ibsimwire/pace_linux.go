package ibsimwire

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	gatherTime = 120 * time.Microsecond
	// worthGathering is the smallest batch that pays for the wait.
	worthGathering = 4
	// trialEvery is how many reads go by before waiting is tried again.
	trialEvery = 50
	// maxBackoff is how often that pause doubles while the trials gather nothing.
	maxBackoff = 3
	maxCredit  = 16
)

// A pacer moderates wake-ups as a network adapter does its interrupts. In a
// steady stream it lets a few packets gather, since waking costs more than
// reading; an exchange of single packets is not held up.
type pacer struct {
	gathering bool
	credit    int // earned by waits that paid, and spent by those that did not
	reads     int // since it last gathered
	backoff   int // failed trials in a row
}

func (p *pacer) wait() {
	if p.gathering {
		runtime.Gosched() // so that what the last batch set going is sent first
		// Go's own timers cannot sleep for less than a millisecond while the poller is in use.
		pause := unix.NsecToTimespec(int64(gatherTime))
		_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0) // a signal only cuts it short
	}
}

func (p *pacer) note(packets int) {
	switch p.reads++; {
	case p.gathering && packets >= worthGathering:
		p.credit, p.reads, p.backoff = min(p.credit+1, maxCredit), 0, 0
	case p.gathering && p.credit > 0:
		p.credit, p.reads = p.credit-1, 0
	case p.gathering:
		p.backoff, p.reads = min(p.backoff+1, maxBackoff), 0
	}
	p.gathering = packets < BatchSize/2 && (p.credit > 0 || p.reads >= trialEvery<<p.backoff)
}
