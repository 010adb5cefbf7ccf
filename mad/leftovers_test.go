package mad

import "fmt"

// Leftovers describes the state that an idle service should not have, or returns "".
func (s *Service) Leftovers() string {
	e := s.lock()
	defer e.unlock()
	shares, lanes := 0, 0
	quotas := []*quota{&e.requests, &e.requestBytes, &e.replies, &e.replyBytes}
	for _, r := range e.registrations {
		quotas, lanes = append(quotas, &r.backlog.room), lanes+r.backlog.lanes.Len()
	}
	for _, q := range quotas {
		if q.used != 0 || q.held.Len() > 0 {
			shares++
		}
	}
	if len(e.live)+e.tids.used+len(e.transfers)+e.outbox.Len()+e.unanswered.Len()+lanes+shares == 0 {
		return ""
	}
	return fmt.Sprintf("%d calls, %d TIDs, %d transfers, %d frames, %d requests, %d lanes and %d quotas in use",
		len(e.live), e.tids.used, len(e.transfers), e.outbox.Len(), e.unanswered.Len(), lanes, shares)
}
