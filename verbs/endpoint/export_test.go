package endpoint

import (
	"runtime"

	"github.com/madstack/madstack/verbs/internal/anycm"
)

// DialIP and ListenIP, with a manager other than the kernel's.
var (
	DialIPOn   = (*Endpoint).dialIP
	ListenIPOn = listenIP
)

// FailAndEmptyInbox sends a message that the peer refuses. It empties the inbox
// once the failed completion has been collected, and before the session sees it.
func (e *Endpoint) FailAndEmptyInbox(message []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.queue.send(message); err != nil {
		return err
	}
	e.session.unconfirmed++
	for !anycm.Refused(e.queue.qp.PostRecv(0, nil, 0, 0)) {
		runtime.Gosched()
	}
	e.inbox = nil
	e.replenish()
	return nil
}
