package mad_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

func Example() {
	var network madtest.Network // on hardware, umad.Open gives the transport
	manager := mad.NewService(network.Attach(1), mad.Config{})
	defer manager.Close()
	route := mad.Route{Class: mad.ClassSubnLID, Version: 1, Methods: mad.Methods(mad.Get)}
	_, err := manager.Handle(route, func(w mad.Responder, r mad.Request) error {
		if r.Header.Attr != wire.AttrSMInfo {
			return mad.StatusUnsupportedAttr // becomes the reply's status
		}
		return wire.Reply(w, wire.SMInfo{GUID: 0x2c9, Priority: 5})
	})
	if err != nil {
		log.Fatal(err)
	}

	client := mad.NewService(network.Attach(2), mad.Config{})
	request := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: wire.AttrSMInfo}.Put(request)
	response, err := client.Do(context.Background(), mad.Addr{LID: 1}, request, nil)
	if err != nil {
		log.Fatal(err)
	}
	var info wire.SMInfo
	err = info.Decode(response.Bytes()[mad.ClassSubnLID.DataOffset():])
	fmt.Println(info.GUID, info.Priority, err)

	// The response was never released, and Close says so.
	if report, ok := errors.AsType[*mad.LeakReport](client.Close()); ok {
		fmt.Println("leaked:", report.Leaks[0].Class, report.Leaks[0].Attr)
	}
	// Output:
	// 0x00000000000002c9 5 <nil>
	// leaked: SMP 0x0020
}
