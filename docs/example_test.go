package docs_test

import (
	"context"
	"errors"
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

func Example_leakReport() {
	var network madtest.Network
	server := mad.NewService(network.Attach(1), mad.Config{})
	defer server.Close()
	if _, err := serveSMInfo(server); err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(network.Attach(2), mad.Config{})

	request := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: wire.AttrSMInfo}.Put(request)
	response, err := service.Do(context.Background(), mad.Addr{LID: 1}, request, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Release() // too late: the service closes first

	if report, ok := errors.AsType[*mad.LeakReport](service.Close()); ok {
		fmt.Println("leaked:", report.Leaks[0].Class, report.Leaks[0].Attr)
	}
	// Output: leaked: SMP 0x0020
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
