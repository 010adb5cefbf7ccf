package qp0_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestANodeThatIgnoresOneAttributeGivesItsOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		agent := madtest.NewService(t, network.Attach(7), mad.Config{})
		route := mad.Route{Class: mad.ClassSubnLID, Version: 1, Methods: mad.Methods(mad.Get)}
		if _, err := agent.Handle(route, func(w mad.Responder, r mad.Request) error {
			if r.Header.Attr == wire.AttrPortInfo {
				return nil
			}
			return w.Reply(r.Data()[:qp0.DataSize])
		}); err != nil {
			t.Fatal(err)
		}
		client := qp0.NewClient(madtest.NewService(t, network.Attach(2), mad.Config{}), qp0.Config{})
		p, began := qp0.NewPipeline[mad.AttrID](client, qp0.PipelineConfig{}), time.Now()
		for _, attr := range []mad.AttrID{wire.AttrNodeInfo, wire.AttrPortInfo, wire.AttrLinearFT} {
			for modifier := range uint32(64) {
				p.Get(qp0.Target{LID: 7}, attr, modifier, attr)
			}
		}
		for result, ok := p.Next(t.Context()); ok; result, ok = p.Next(t.Context()) {
			if ignored := result.Tag == wire.AttrPortInfo; ignored && !errors.Is(result.Err, mad.ErrTimeout) || !ignored && result.Err != nil {
				t.Fatalf("attribute %v: %v", result.Tag, result.Err)
			}
		}
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

func TestAPipelinedSMPAllocatesNothing(t *testing.T) {
	transport, err := simtest.New(t, sim.Demo()).Attach("")
	if err != nil {
		t.Fatal(err)
	}
	service := mad.NewService(transport, mad.Config{}) // a test's service records a stack for each buffer
	defer service.Close()
	client := qp0.NewClient(service, qp0.Config{})
	p, leaf := qp0.NewPipeline[int](client, qp0.PipelineConfig{}), qp0.Target{Path: qp0.Path{}.Then(1)}
	const smps = 100
	allocs := testing.AllocsPerRun(10, func() {
		for i := range smps {
			p.Get(leaf, wire.AttrNodeDescription, 0, i)
		}
		for result, ok := p.Next(t.Context()); ok; result, ok = p.Next(t.Context()) {
			if result.Err != nil {
				t.Fatal(result.Err)
			}
		}
	})
	if allocs > smps/10 {
		t.Errorf("%d SMPs cost %v allocations", smps, allocs)
	}
}
