package sa

import (
	"hash/maphash"
	"maps"
	"time"

	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// change serves a Set or Delete. A retry gets the first try's answer, and changes nothing.
func (s *Server) change(r *request) error {
	key := replayKey{r.Header.TID, r.From.LID, r.Header.Method, r.Header.Attr, maphash.Bytes(replaySeed, r.Bytes()[wire.SAHeaderOffset:])}
	s.mu.Lock()
	record, err := s.replays.find(key), error(nil)
	if record == nil {
		if record, err = s.apply(r); err == nil {
			s.replays.add(key, record)
		}
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return r.replyRecord(record)
}

func (s *Server) apply(r *request) (wire.Attribute, error) {
	switch attr, set := r.Header.Attr, r.Header.Method == mad.Set; {
	case attr == wire.AttrMCMemberRecord && set:
		return edit(r, s.join)
	case attr == wire.AttrMCMemberRecord:
		return edit(r, s.leave)
	case attr == wire.AttrServiceRecord && set:
		return edit(r, s.register)
	case attr == wire.AttrServiceRecord:
		return edit(r, s.unregister)
	case attr == wire.AttrInformInfo && set:
		return edit(r, s.inform)
	}
	return nil, mad.StatusUnsupportedAttr
}

// edit lets action turn the request's record into the reply's.
func edit[T any, P wire.Pointer[T]](r *request, action func(asker, *T) error) (wire.Attribute, error) {
	record := P(new(T))
	if err := r.decode(record); err != nil {
		return nil, err
	}
	return record, action(r.asker, record)
}

const (
	// replayTime outlasts the retries of the kernel's SA client and of ours.
	replayTime = time.Minute
	maxReplays = 1 << 16
)

var replaySeed = maphash.MakeSeed()

type replayKey struct {
	tid     mad.TID
	from    mad.LID
	method  mad.Method
	attr    mad.AttrID
	content uint64
}

type replay struct {
	answer wire.Attribute
	at     time.Time
}

// A replayCache remembers the answers to recent changes.
type replayCache struct {
	answers map[replayKey]replay
	order   ring.Queue[replayKey]
}

func (c *replayCache) find(key replayKey) wire.Attribute {
	if known, ok := c.answers[key]; ok && time.Since(known.at) < replayTime {
		return known.answer
	}
	return nil
}

func (c *replayCache) add(key replayKey, answer wire.Attribute) {
	if c.answers == nil {
		c.answers = map[replayKey]replay{}
	}
	for c.order.Len() >= maxReplays || c.order.Len() > 0 && c.find(*c.order.Front()) == nil {
		delete(c.answers, c.order.Pop())
	}
	c.answers[key] = replay{answer, time.Now()}
	c.order.Push(key)
}

// noteRestart forgets the changes of a client that counts its TIDs from 1 again.
// On ibsim a program inherits the top half of its predecessor's TIDs, so a
// second run of osmtest would look like a retry of the first.
func (s *Server) noteRestart(r *request) {
	tid, from := r.Header.TID, r.From.LID
	if uint32(tid) != 1 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.replays.answers, func(key replayKey, _ replay) bool {
		return key.from == from && key.tid>>32 == tid>>32 && key.tid != tid
	})
}
