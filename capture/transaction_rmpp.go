package capture

import (
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

// maxRuns bounds the gaps that one transfer is remembered with. A window has far fewer.
const maxRuns = 128

// A reassembly keeps the numbers of a transfer's segments, and none of their data.
type reassembly struct {
	Transfer
	runs      []run // in order, and not touching
	last      uint32
	lastBytes int64
}

type run struct{ first, last uint32 }

func (a *reassembly) add(segment rmpp.Header, class mad.Class) {
	const rmppHeaderEnd = 36
	n := segment.Segment
	at := slices.IndexFunc(a.runs, func(r run) bool { return r.last >= n-1 })
	switch {
	case n == 0:
		return
	case at >= 0 && a.runs[at].first <= n && n <= a.runs[at].last:
		a.Retransmissions++
		return
	case at >= 0 && a.runs[at].last == n-1:
		if a.runs[at].last = n; at+1 < len(a.runs) && a.runs[at+1].first-1 == n {
			a.runs[at].last = a.runs[at+1].last
			a.runs = slices.Delete(a.runs, at+1, at+2)
		}
	case at >= 0 && a.runs[at].first-1 == n:
		a.runs[at].first = n
	case len(a.runs) == maxRuns:
		return
	case at < 0:
		a.runs = append(a.runs, run{n, n})
	default:
		a.runs = slices.Insert(a.runs, at, run{n, n})
	}
	a.Segments++
	size := int64(mad.Size - class.DataOffset())
	if segment.Flags&rmpp.Last != 0 {
		a.last, a.lastBytes = n, min(max(int64(segment.Length)-int64(class.DataOffset()-rmppHeaderEnd), 0), size)
	}
	if a.whole() {
		a.Bytes = int64(a.last-1)*size + a.lastBytes
	} else if a.runs[0].first == 1 {
		a.Bytes = int64(a.runs[0].last) * size
	}
}

func (a *reassembly) whole() bool {
	return a.last != 0 && a.runs[0].first == 1 && a.runs[0].last >= a.last
}
