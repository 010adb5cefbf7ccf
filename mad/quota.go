package mad

import (
	"fmt"
	"hash/maphash"

	"github.com/madstack/madstack/internal/intmap"
)

// A peer is the port that a request came from.
type peer uint64

var hashSeed = maphash.MakeSeed()

// peerOf prefers the LID, which the hardware fills in, to the GID, which the sender chooses.
func peerOf(a *Addr) peer {
	if a.LID.IsUnicast() {
		return peer(a.LID)
	}
	return peer(maphash.Comparable(hashSeed, a.GRH.GID))
}

// A quota shares one of the [Limits] among peers. A peer gets more while it
// holds less than a third of what is free. So one alone gets a quarter, and
// many that are greedy still leave room for the next.
type quota struct {
	what, name  string // for errors
	limit, used int
	held        intmap.Map[peer, int]
}

func newQuota(what, name string, limit int) quota {
	return quota{what: what, name: name, limit: limit}
}

// allows reports whether p may add more to a message that has had some already.
// Only the peer's other messages count against its share.
func (q *quota) allows(p peer, had, more int) bool {
	free := q.limit - q.used
	return more <= free && q.held.Get(p)-had <= (free-1)/3
}

// refusal says why a peer was not allowed more.
func (q *quota) refusal(more int) error {
	if more > q.limit-q.used {
		return limitError(q.what, q.name, q.limit)
	}
	return fmt.Errorf("%w: %s would exceed one peer's share of Limits.%s (%d)", ErrLimit, q.what, q.name, q.limit)
}

func (q *quota) take(p peer, amount int) {
	if amount != 0 {
		q.used += amount
		*q.held.At(p) += amount
	}
}

func (q *quota) give(p peer, amount int) {
	if amount == 0 {
		return
	}
	q.used -= amount
	held := q.held.At(p)
	*held -= amount
	if *held == 0 {
		q.held.Delete(p)
	}
}
