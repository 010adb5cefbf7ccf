package qp0_test

import (
	"encoding/binary"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestATrapIsRepressed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		manager := qp0.NewClient(madtest.NewService(t, network.Attach(1), mad.Config{}), qp0.Config{MKey: 77})
		received := make(chan wire.Notice, 1)
		if _, err := manager.HandleTraps(func(n wire.Notice) { received <- n }); err != nil {
			t.Fatal(err)
		}
		var trap [mad.Size]byte
		mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Trap, Attr: wire.AttrNotice}.Put(trap[:])
		notice := wire.Notice{IsGeneric: true, Trap: wire.TrapLinkState, IssuerLID: 7}
		notice.Put(trap[64:])
		trap[130] = 0xff // past the SMP's data
		repress, err := madtest.NewService(t, network.Attach(7), mad.Config{}).Do(t.Context(), mad.Addr{LID: 1}, trap[:], nil)
		if err != nil {
			t.Fatal(err)
		}
		defer repress.Release()
		b := repress.Bytes()
		if got := <-received; got != notice || mad.Method(b[3]) != mad.TrapRepress || binary.BigEndian.Uint64(b[24:]) != 77 || [64]byte(b[64:]) != [64]byte(trap[64:]) {
			t.Errorf("received %+v, and answered %x", got, b)
		}
	})
}
