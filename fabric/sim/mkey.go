package sim

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const mKeyAt = 24

// A Protection says what an SMP with the wrong M_Key may still do. It can never set anything.
type Protection uint8

// The levels of protection, numbered as in PortInfo.
const (
	ProtectWrites Protection = iota // it can read everything, even the key
	ProtectKey                      // it reads the key as zero
	ProtectReads                    // it can read nothing
)

// SetMKey gives an M_Key to the end port that node names, as a subnet manager
// would; key 0 removes it. A refused SMP goes unanswered, counts in
// MKeyViolations and raises trap 256. The manager of [Start] knows no key, so
// it can no longer configure the port.
func (f *Fabric) SetMKey(node string, key mad.Key, protection Protection) error {
	return f.changeNode("set a simulated M_Key", node, func(p *port) error {
		if protection > ProtectReads {
			return fmt.Errorf("protection level %d, want 0 to %d", protection, ProtectReads)
		}
		p.info.MKey, p.info.MKeyProtectBits = key, uint8(protection)
		delete(f.leases, p)
		return nil
	})
}

func (f *frame) mKey() mad.Key { return mad.Key(binary.BigEndian.Uint64(f[mKeyAt:])) }

// authorize reports whether the M_Key of an end port lets a packet through.
func (f *Fabric) authorize(end *port, p *packet) bool {
	info := &end.info
	if info.MKey == 0 || p.qp != 0 {
		return true
	}
	h, err := mad.ParseHeader(p.frame[:])
	if err != nil || h.Method != mad.Get && h.Method != mad.Set {
		return true
	}
	// A violation starts the lease. Unless the key's holder calls within it, the key is laid open.
	expiry, leased := f.leases[end]
	if leased && !time.Now().Before(expiry) {
		info.MKeyProtectBits, leased = uint8(ProtectWrites), false
		delete(f.leases, end)
	}
	if p.frame.mKey() == info.MKey {
		delete(f.leases, end)
		return true
	}
	if h.Method == mad.Get && Protection(info.MKeyProtectBits) < ProtectReads {
		return true
	}
	if !leased && info.MKeyLeasePeriod != 0 {
		f.leases[end] = time.Now().Add(time.Duration(info.MKeyLeasePeriod) * time.Second)
	}
	if info.MKeyViolations < math.MaxUint16 {
		info.MKeyViolations++
	}
	if f.traps[trapKey{end, wire.TrapBadMKey}] == nil {
		if t := f.raise(end, wire.TrapBadMKey); t != nil {
			t.violation = violation{p.slid, h, p.frame.mKey()}
		}
	}
	return false
}

// A violation is an SMP that an M_Key refused.
type violation struct {
	source mad.LID
	header mad.Header
	key    mad.Key
}

// put writes the data of trap 256, without the optional return path.
func (v *violation) put(data []byte) {
	binary.BigEndian.PutUint16(data[2:], uint16(v.source))
	data[6] = byte(v.header.Method)
	binary.BigEndian.PutUint16(data[8:], uint16(v.header.Attr))
	binary.BigEndian.PutUint32(data[10:], v.header.Modifier)
	binary.BigEndian.PutUint64(data[14:], uint64(v.key))
}
