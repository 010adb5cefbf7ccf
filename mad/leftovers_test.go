package mad

import "fmt"

// Leftovers describes the state that an idle service should not have, or returns "".
func (s *Service) Leftovers() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.live)+s.tids.used+len(s.transfers)+s.outbox.Len() == 0 && s.inbound == (usage{}) && s.outbound == (usage{}) {
		return ""
	}
	return fmt.Sprintf("%d calls, %d TIDs, %d transfers, %d frames, inbound %+v and outbound %+v",
		len(s.live), s.tids.used, len(s.transfers), s.outbox.Len(), s.inbound, s.outbound)
}
