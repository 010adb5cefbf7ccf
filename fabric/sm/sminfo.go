package sm

import (
	"encoding/binary"
	"time"

	"github.com/madstack/madstack/fabric/sm/internal/role"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// refusalInterval keeps a peer whose Sets are refused from flooding the log.
const refusalInterval = 10 * time.Second

// serveSMInfo answers Get and Set. An adapter passes them on without looking at their M_Key.
func (e *election) serveSMInfo(w mad.Responder, r mad.Request) error {
	if r.Header.Attr != wire.AttrSMInfo {
		return mad.StatusUnsupportedAttr
	}
	e.mu.Lock()
	e.activity++ // a standby may take over from a master whose count stands still
	wrongKey, protection := e.local.MKey != 0 && e.local.MKey != mKeyOf(r), e.local.MKeyProtectBits
	e.mu.Unlock()

	const hidesKeys, refusesReads = 1, 2
	isSet := r.Header.Method == mad.Set
	if wrongKey && (isSet || protection >= refusesReads) {
		return nil // no answer, as from a port
	}
	if isSet {
		if err := e.obey(r); err != nil {
			return mad.StatusInvalidValue
		}
	}
	info := e.info()
	if wrongKey && protection == hidesKeys {
		info.SMKey = 0
	}
	return wire.Reply(w, info)
}

// mKeyOf returns the M_Key of an SMP, which follows the common header.
func mKeyOf(r mad.Request) mad.Key {
	return mad.Key(binary.BigEndian.Uint64(r.Bytes()[mad.HeaderSize:]))
}

func (e *election) obey(r mad.Request) (err error) {
	var sender wire.SMInfo
	if err := sender.Decode(r.Data()); err != nil {
		return err
	}
	warn := false
	e.step(func(now time.Time) {
		err = e.machine.Set(now, role.Control(r.Header.Modifier), sender)
		if err != nil && now.Sub(e.refusal) >= refusalInterval {
			e.refusal, warn = now, true
		}
	})
	if warn {
		e.log.WarnContext(r.Context(), "refused a Set of SMInfo", "manager", sender.GUID, "error", err)
	}
	return err
}
