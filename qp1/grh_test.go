package qp1_test

import (
	"context"
	"testing"

	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

type demandingPort struct{ mad.Transport }

func (d demandingPort) Port(ctx context.Context) (mad.Port, error) {
	port, err := d.Transport.Port(ctx)
	port.NeedsGRH = true
	return port, err
}

func TestRedirectionWhereAGRHIsDemanded(t *testing.T) {
	client, err := qp1.NewClient(t.Context(), madtest.NewService(t, demandingPort{new(madtest.Network).Attach(9)}, mad.Config{}))
	if err != nil {
		t.Fatal(err)
	}
	first, second, sa := mad.DefaultGIDPrefix.GID(1), mad.DefaultGIDPrefix.GID(2), mad.DefaultGIDPrefix.GID(wellknown.SAGUID)
	if got := client.Addr(1, 0, sa).GRH; got != (mad.GRH{GID: sa}) {
		t.Errorf("the SA's GRH is %+v, want its GID alone, as the kernel has it", got)
	}
	for name, c := range map[string]struct {
		asked  mad.GID
		target wire.ClassPortInfo
		want   mad.GID // zero if it cannot be followed
	}{
		"to another QP":            {first, wire.ClassPortInfo{RedirectLID: 1, RedirectQP: 7}, first},
		"to a LID and its GID":     {first, wire.ClassPortInfo{RedirectLID: 2, RedirectGID: second}, second},
		"to another LID of the SA": {sa, wire.ClassPortInfo{RedirectLID: 2}, sa},
		"to a LID of unknown GID":  {first, wire.ClassPortInfo{RedirectLID: 2}, mad.GID{}},
	} {
		var response [mad.Size]byte
		mad.Header{Class: mad.ClassPerf, Version: 1, Method: mad.GetResp, Status: mad.StatusRedirect}.Put(response[:])
		c.target.Put(response[mad.ClassPerf.DataOffset():])
		next, _, ok := client.Policy().Resender.Resend(response[:], client.Addr(1, 0, c.asked), 0)
		if ok == c.want.IsZero() || ok && (next.GRH.GID != c.want || next.LID != c.target.RedirectLID) {
			t.Errorf("%s: got %+v, %t", name, next, ok)
		}
	}
}
