package capture

import (
	"net/netip"
	"strconv"
	"time"

	"github.com/madstack/madstack/mad"
)

// A Record is one captured MAD.
type Record struct {
	// Frame counts all the packets of the file, from 1, as Wireshark does.
	Frame               int
	Time                time.Time
	Source, Destination Endpoint
	SL                  mad.SL
	PKey                mad.PKey
	Header              mad.Header
	// MAD is the whole datagram, or as much of it as was captured.
	MAD []byte
}

// An Endpoint is one end of a captured packet. InfiniBand gives a LID, and a
// GID if there was a GRH. RoCE gives only a GID, which is the IP address.
type Endpoint struct {
	LID mad.LID
	GID mad.GID
	QP  mad.QPN
}

// String returns the LID, or the GID where there is none.
func (e Endpoint) String() string {
	if e.LID == 0 && !e.GID.IsZero() {
		return netip.AddrFrom16(e.GID).Unmap().String()
	}
	return strconv.Itoa(int(e.LID))
}
