package sim

import (
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// trapInterval is how long an agent waits for a TrapRepress before it sends again.
const trapInterval = time.Second

// A trapKey names what an end port reports. It has at most one trap of each number outstanding.
type trapKey struct {
	from   *port
	number wire.TrapNumber
}

// A trap is one that awaits its TrapRepress.
type trap struct {
	trapKey
	tid       mad.TID
	timer     *time.Timer
	violation violation // of trap 256
}

// raise starts sending a trap from an end port, if that knows of a subnet
// manager. It replaces one that is outstanding, and its new TID keeps a late
// TrapRepress for the earlier event from silencing it. It returns the trap, or nil.
func (f *Fabric) raise(from *port, number wire.TrapNumber) *trap {
	if f.closed || from.info.SMLID == 0 || from.info.BaseLID == 0 {
		return nil
	}
	f.lastTrap++
	t := &trap{trapKey: trapKey{from, number}, tid: f.lastTrap}
	f.silence(t.trapKey)
	f.traps[t.trapKey] = t
	f.schedule(t, 0)
	return t
}

func (f *Fabric) schedule(t *trap, delay time.Duration) {
	f.timers.Add(1)
	t.timer = time.AfterFunc(delay, func() {
		defer f.timers.Done()
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.traps[t.trapKey] == t {
			f.sendTrap(t)
			f.schedule(t, trapInterval)
		}
	})
}

func (f *Fabric) silence(key trapKey) {
	if t := f.traps[key]; t != nil && t.timer.Stop() {
		f.timers.Done()
	}
	delete(f.traps, key)
}

func (f *Fabric) sendTrap(t *trap) {
	if t.from.node.silent {
		return
	}
	var smp frame
	mad.Header{Class: mad.ClassSubnLID, Version: smpVersion, Method: mad.Trap, TID: t.tid, Attr: wire.AttrNotice}.Put(smp[:])
	notice := t.notice()
	notice.Put(smp[smpDataAt:]) // its IssuerGID is zero, and falls in the reserved bytes
	packets := []mad.Packet{{Addr: mad.Addr{LID: t.from.info.SMLID, SL: t.from.info.SMSL}, Data: smp[:]}}
	// Only directed routes and GRHs make send fail. A device never answers a trap, so the lock can stay held.
	if receiver, _ := (adapter{f, t.from}).send(&packets[0]); receiver != nil {
		receiver.Deliver(packets)
	}
}

func (t *trap) notice() wire.Notice {
	info := &t.from.info
	// Producers are numbered as node types are.
	n := wire.Notice{IsGeneric: true, Producer: wire.Producer(t.from.node.model.Type), Trap: t.number, IssuerLID: info.BaseLID}
	switch t.number {
	case wire.TrapLinkState:
		n.Type = wire.NoticeUrgent
		n.SetDetails(&wire.LinkStateDetails{LID: info.BaseLID})
	case wire.TrapBadMKey:
		n.Type = wire.NoticeSecurity
		t.violation.put(n.Data[:])
	default:
		n.Type = wire.NoticeInfo
		n.SetDetails(&wire.LocalChangeDetails{LID: info.BaseLID, CapabilityMask: info.CapabilityMask, CapabilityMask2: info.CapabilityMask2})
	}
	return n
}

// repress reports whether a MAD that has reached an end port is the TrapRepress for one of its traps, and ends that trap.
func (f *Fabric) repress(end *port, frame *frame) bool {
	if len(f.traps) == 0 {
		return false
	}
	h, err := mad.ParseHeader(frame[:])
	if err != nil || h.Class != mad.ClassSubnLID || h.Method != mad.TrapRepress {
		return false
	}
	for _, number := range [...]wire.TrapNumber{wire.TrapLinkState, wire.TrapLocalChange, wire.TrapBadMKey} {
		if t := f.traps[trapKey{end, number}]; t != nil && t.tid == h.TID {
			f.silence(t.trapKey)
			return true
		}
	}
	return false
}
