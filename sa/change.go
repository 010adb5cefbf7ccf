package sa

import (
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// change serves a Set or Delete. A retry gets the first try's answer, and changes nothing.
func (s *Server) change(r *request) error {
	s.mu.Lock()
	record, err := s.replays.find(r), error(nil)
	if record == nil {
		if record, err = s.apply(r); err == nil {
			s.replays.add(r, record)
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
