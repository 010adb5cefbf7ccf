package softmad

import (
	"encoding/binary"

	"github.com/madstack/madstack/mad"
)

// A peek reads single fields of a MAD that has a whole header. Routing needs
// few of them, and a [mad.Header] for each packet would cost more than the routing.
type peek []byte

func (p peek) isValid() bool      { return len(p) >= mad.HeaderSize && p[0] == 1 }
func (p peek) class() mad.Class   { return mad.Class(p[1]) }
func (p peek) method() mad.Method { return mad.Method(p[3]) }
func (p peek) agent() uint32      { return binary.BigEndian.Uint32(p[8:]) }
func (p peek) attr() mad.AttrID   { return mad.AttrID(binary.BigEndian.Uint16(p[16:])) }

// isResponse is [mad.Header.IsResponse].
func (p peek) isResponse() bool {
	return p.method() >= 0x80 || p.method() == mad.TrapRepress || p.class() == mad.ClassBaseboard && p[23]&1 != 0
}

// A trackKey is a class above the low half of a TID.
type trackKey uint64

func (p peek) key() trackKey {
	return trackKey(p.class())<<32 | trackKey(binary.BigEndian.Uint32(p[12:]))
}
