package sm_test

import (
	"errors"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestSetSMInfoControlsAStandby(t *testing.T) {
	inLab(t, chain(), func(t *testing.T, l lab) {
		l.manager("a", sm.Config{Priority: 1})
		standby, smps := l.manager("b", sm.Config{}), l.smps("c")
		lids := lidsByName(t, l.client("c"))
		var master wire.SMInfo
		must(0, smps.Get(t.Context(), qp0.Target{LID: lids["a"]}, &master, 0))
		const disable, standBy, discover = 3, 4, 5
		for _, c := range []struct {
			modifier uint32
			key      mad.Key
			err      error
			state    wire.SMState
		}{
			{disable, 2, mad.StatusInvalidValue, wire.SMStandby},
			{disable, 1, nil, wire.SMNotActive},
			{discover, 1, mad.StatusInvalidValue, wire.SMNotActive},
			{standBy, 1, nil, wire.SMStandby},
			{discover, 1, nil, wire.SMStandby}, // it finds the master again
		} {
			info := master
			info.SMKey = c.key
			err := smps.Set(t.Context(), qp0.Target{LID: lids["b"]}, &info, c.modifier)
			if _, sets := standby.after(time.Minute); !errors.Is(err, c.err) || standby.State() != c.state || len(sets) > 0 {
				t.Errorf("modifier %d with key %v: error %v, then %v after Sets %v", c.modifier, c.key, err, standby.State(), sets)
			}
		}
	})
}

func TestSMInfoHonoursThePortsMKey(t *testing.T) {
	inLab(t, chain(), func(t *testing.T, l lab) {
		const key, handover = 0x5ec2e7, 1
		must(0, l.SetMKey("a", key, 1))
		l.manager("a", sm.Config{MKey: key})
		to := qp0.Target{LID: lidsByName(t, l.client("c"))["a"]}
		for mKey, want := range map[mad.Key]struct {
			smKey mad.Key
			set   error
		}{key: {1, nil}, 0: {0, mad.ErrTimeout}} {
			smps := qp0.NewClient(l.service("c"), qp0.Config{MKey: mKey})
			var info wire.SMInfo
			must(0, smps.Get(t.Context(), to, &info, 0))
			err := smps.Set(t.Context(), to, &wire.SMInfo{GUID: 9, SMKey: 1, State: wire.SMMaster}, handover)
			if info.SMKey != want.smKey || !errors.Is(err, want.set) {
				t.Errorf("with M_Key %v: SM_Key %v, and a Set gives %v", mKey, info.SMKey, err)
			}
		}
	})
}
