package mad

type callState uint8

const (
	callIdle         callState = iota + 1 // its owner's alone
	callPaused                            // between two tries
	callQueued                            // waits for the send loop
	callSending                           // the transport has a copy, and has not returned
	callAwaiting                          // sent; waits for a response or a timeout
	callTransferring                      // its RMPP transfer keeps the time
	callFinished                          // waits for its owner
)

type callEvent uint8

const (
	onStart         callEvent = iota
	onQueue                   // a try of one MAD begins
	onTake                    // the send loop copies the request
	onSent                    // the transport, or the transfer, has done with the request
	onSegment                 // RMPP takes over, in either direction
	onTimeoutReport           // the transport has stopped tracking the request
	onTryFailed               // by the backstop, a broken transfer, a refused TID or a status such as BUSY
	onFinish                  // by a response, the last try's failure, cancellation or Close
	onCollect
	callEvents
)

// transitions gives a call's next state. An event that a row does not list has
// lost a race, and is ignored. A late answer to an earlier try may come in any
// state in which the call still has its TID.
var transitions = [...][callEvents]callState{
	callIdle:         {onStart: callPaused},
	callPaused:       {onFinish: callFinished, onSegment: callTransferring, onQueue: callQueued},
	callQueued:       {onFinish: callFinished, onSegment: callTransferring, onTryFailed: callPaused, onTake: callSending},
	callSending:      {onFinish: callFinished, onSegment: callTransferring, onTryFailed: callPaused, onTimeoutReport: callPaused, onSent: callAwaiting},
	callAwaiting:     {onFinish: callFinished, onSegment: callTransferring, onTryFailed: callPaused, onTimeoutReport: callPaused},
	callTransferring: {onFinish: callFinished, onSegment: callTransferring, onTryFailed: callPaused, onSent: callAwaiting},
	callFinished:     {onCollect: callIdle},
}

// step is the only writer of a call's state. It reports whether the event counts.
func (c *call) step(event callEvent) bool {
	next := transitions[c.state][event]
	if next != 0 {
		c.state = next
	}
	return next != 0
}
