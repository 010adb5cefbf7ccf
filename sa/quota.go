package sa

import "github.com/madstack/madstack/mad"

// shareOf returns how much of a limit one port may use.
func shareOf(limit int) int { return max(limit/4, 1) }

// A quota counts stored records by the port that asked for them, so that no port can take them all.
type quota struct {
	limit, used int
	byPort      map[mad.GUID]int
}

func newQuota(limit int) quota { return quota{limit: limit, byPort: map[mad.GUID]int{}} }

func (q *quota) allows(port mad.GUID) bool {
	return q.used < q.limit && q.byPort[port] < shareOf(q.limit)
}

func (q *quota) charge(port mad.GUID) {
	q.used++
	q.byPort[port]++
}

func (q *quota) refund(port mad.GUID) {
	q.used--
	q.byPort[port]--
	if q.byPort[port] == 0 {
		delete(q.byPort, port)
	}
}
