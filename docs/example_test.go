package docs_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

func printSwitches(ctx context.Context, port mad.Transport) error {
	service := mad.NewService(port, mad.Config{})
	defer service.Close()
	client, err := sa.NewClient(ctx, service, sa.Config{})
	if err != nil {
		return err
	}
	for node, err := range sa.Table(ctx, client, wire.Node.NodeType.Is(wire.NodeSwitch)) {
		if err != nil {
			return err
		}
		fmt.Printf("%q\n", node.Description.String())
	}
	return client.Close(ctx)
}

func Example_client() {
	ctx := context.Background()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer subnet.Close()
	port, err := subnet.Attach("gpu01 mlx5_0")
	if err != nil {
		log.Fatal(err)
	}
	if err := printSwitches(ctx, port); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// "MF0;spine01:MQM9700/U1"
	// "MF0;spine02:MQM9700/U1"
	// "MF0;leaf01:MQM9700/U1"
	// "MF0;leaf02:MQM9700/U1"
	// "MF0;leaf03:MQM9700/U1"
	// "MF0;leaf04:MQM9700/U1"
}

func serveSMInfo(service *mad.Service) (*mad.Registration, error) {
	route := mad.Route{Class: mad.ClassSubnLID, Version: 1, Methods: mad.Methods(mad.Get)}
	return service.Handle(route, func(w mad.Responder, r mad.Request) error {
		if r.Header.Attr != wire.AttrSMInfo {
			return mad.StatusUnsupportedAttr
		}
		return wire.Reply(w, wire.SMInfo{GUID: 0x2c9, Priority: 5})
	})
}

func TestAHandlerAnswers(t *testing.T) {
	var network madtest.Network
	if _, err := serveSMInfo(madtest.NewService(t, network.Attach(1), mad.Config{})); err != nil {
		t.Fatal(err)
	}
	client := qp0.NewClient(madtest.NewService(t, network.Attach(2), mad.Config{}), qp0.Config{})
	var info wire.SMInfo
	if err := client.Get(t.Context(), qp0.Target{LID: 1}, &info, 0); err != nil || info.Priority != 5 {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestASwitchGivesItsName(t *testing.T) {
	subnet := simtest.Start(t, sim.Demo())
	client := qp0.NewClient(subnet.Client("gpu01 mlx5_0"), qp0.Config{})

	var name wire.NodeDescription
	if err := client.Get(t.Context(), qp0.Target{LID: 2}, &name, 0); err != nil {
		t.Fatal(err)
	}
	if got, want := name.Description.String(), "MF0;leaf01:MQM9700/U1"; got != want {
		t.Errorf("LID 2 is %q, want %q", got, want)
	}
}
