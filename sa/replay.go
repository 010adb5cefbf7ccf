package sa

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// replayTime outlasts the retries of the kernel's SA client and of ours.
	replayTime = time.Minute
	maxReplays = 1 << 16
	// minPortReplays is what a port may keep even when the others have filled the cache.
	minPortReplays = 16
)

var replaySeed = maphash.MakeSeed()

// A fingerprint tells a retry from another change under the same TID.
type fingerprint struct {
	method  mad.Method
	attr    mad.AttrID
	content uint64
}

func (r *request) fingerprint() fingerprint {
	return fingerprint{r.Header.Method, r.Header.Attr, maphash.Bytes(replaySeed, r.message[wire.SAHeaderOffset:])}
}

type replay struct {
	tid    mad.TID
	of     fingerprint
	answer wire.Attribute
	at     time.Time
}

// agentOf returns the half of a TID that tells one port's programs apart.
func agentOf(tid mad.TID) uint32 { return uint32(tid >> 32) }

// A replayCache remembers the answers to recent changes. A port only ever displaces its own.
type replayCache struct {
	mu      sync.Mutex
	byLID   map[mad.LID]*portReplays
	count   int
	sweptAt time.Time
}

type portReplays struct {
	byAgent map[uint32]map[mad.TID]*replay
	order   ring.Queue[*replay]
}

func (c *replayCache) find(r *request) wire.Attribute {
	c.mu.Lock()
	defer c.mu.Unlock()
	port, tid := c.byLID[r.addr.LID], r.Header.TID
	if port == nil {
		return nil
	}
	if known := port.byAgent[agentOf(tid)][tid]; known != nil && known.of == r.fingerprint() && time.Since(known.at) < replayTime {
		return known.answer
	}
	return nil
}

func (c *replayCache) add(r *request, answer wire.Attribute) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweep()
	port, tid := c.byLID[r.addr.LID], r.Header.TID
	if port == nil {
		port = &portReplays{byAgent: map[uint32]map[mad.TID]*replay{}}
		c.byLID[r.addr.LID] = port
	}
	if held := port.order.Len(); held >= shareOf(maxReplays) || held >= minPortReplays && c.count >= maxReplays {
		c.dropOldest(port)
	}
	if port.byAgent[agentOf(tid)] == nil {
		port.byAgent[agentOf(tid)] = map[mad.TID]*replay{}
	}
	added := &replay{tid, r.fingerprint(), answer, time.Now()}
	port.byAgent[agentOf(tid)][tid] = added
	port.order.Push(added)
	c.count++
}

// sweep drops the answers that are too old. It visits every port, so it runs once a second at most.
func (c *replayCache) sweep() {
	if time.Since(c.sweptAt) < time.Second {
		return
	}
	c.sweptAt = time.Now()
	for lid, port := range c.byLID {
		for port.order.Len() > 0 && c.sweptAt.Sub((*port.order.Front()).at) >= replayTime {
			c.dropOldest(port)
		}
		if port.order.Len() == 0 {
			delete(c.byLID, lid)
		}
	}
}

func (c *replayCache) dropOldest(port *portReplays) {
	oldest := port.order.Pop()
	c.count--
	answers := port.byAgent[agentOf(oldest.tid)]
	if answers[oldest.tid] == oldest {
		delete(answers, oldest.tid)
	}
	if len(answers) == 0 {
		delete(port.byAgent, agentOf(oldest.tid))
	}
}

// noteRestart forgets the changes of a client that counts its TIDs from 1 again.
// On ibsim a program inherits the top half of its predecessor's TIDs, so a
// second run of osmtest would look like a retry of the first.
func (c *replayCache) noteRestart(from mad.LID, tid mad.TID) {
	if uint32(tid) != 1 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	port := c.byLID[from]
	if port == nil || port.byAgent[agentOf(tid)] == nil {
		return
	}
	kept := map[mad.TID]*replay{}
	if first := port.byAgent[agentOf(tid)][tid]; first != nil {
		kept[tid] = first // this request may be its retry
	}
	port.byAgent[agentOf(tid)] = kept
}
