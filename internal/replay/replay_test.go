package replay_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/replay"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// twoAdapters returns the snapshot of a file with one cable.
func twoAdapters() *snapshot.Snapshot {
	s := &snapshot.Snapshot{Source: snapshot.FromFile}
	near := s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, LocalPort: 1, NodeGUID: 0x10, PortGUID: 0x11}, "near").Port(1)
	far := s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, LocalPort: 1, NodeGUID: 0x20, PortGUID: 0x21}, "far").Port(1)
	near.Peer, near.LID, far.Peer, far.LID = far, 1, near, 2
	return s
}

func Example() {
	transport, err := replay.Open(twoAdapters())
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(transport, mad.Config{})
	defer service.Close()
	client, far := qp0.NewClient(service, qp0.Config{}), qp0.Target{LID: 2}

	var name wire.NodeDescription
	err = client.Get(context.Background(), far, &name, 0)
	fmt.Println(name.Description, err)
	err = client.Get(context.Background(), far, new(wire.PortInfo), 0)
	fmt.Println(errors.Is(err, sasubnet.ErrLacks))
	// Output:
	// far <nil>
	// true
}

func open(t *testing.T, s *snapshot.Snapshot) (*replay.Transport, *mad.Service, *sa.Client) {
	t.Helper()
	transport, err := replay.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	service := madtest.NewService(t, transport, mad.Config{})
	client, err := sa.NewClient(t.Context(), service, sa.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return transport, service, client
}

func TestNothingCanBeChanged(t *testing.T) {
	transport, service, _ := open(t, twoAdapters())
	for class, methods := range map[mad.Class][]mad.Method{mad.ClassSubnLID: {mad.Set}, mad.ClassPerf: {mad.Set}, mad.ClassSA: {mad.Set, mad.Delete}} {
		for _, method := range methods {
			request := make([]byte, mad.Size)
			mad.Header{Class: class, Version: 1, Method: method, Attr: wire.AttrNodeInfo}.Put(request)
			if _, err := service.Do(t.Context(), mad.Addr{LID: 2, QP: class.QP()}, request, nil); !errors.Is(err, replay.ErrReadOnly) {
				t.Errorf("%v of class %v: %v", method, class, err)
			}
		}
	}
	if _, err := transport.AdvertiseSM(); !errors.Is(err, replay.ErrReadOnly) {
		t.Errorf("AdvertiseSM: %v", err)
	}
}

func TestASharedLIDIsGivenToNeitherPort(t *testing.T) {
	s := twoAdapters()
	far := s.Nodes[1].Port(1)
	far.LID = 1
	transport, service, client := open(t, s)
	smps := qp0.NewClient(service, qp0.Config{})
	var info wire.NodeInfo
	if err := smps.Get(t.Context(), qp0.Target{LID: 1}, &info, 0); err == nil {
		t.Errorf("LID 1 answered as %v", info.NodeGUID)
	}
	to, err := transport.Target(far)
	if err = errors.Join(err, smps.Get(t.Context(), to, &info, 0)); err != nil || info.PortGUID != far.GUID {
		t.Errorf("%v reached %v: %v", to, info.PortGUID, err)
	}
	for link, err := range sa.Table[wire.LinkRecord](t.Context(), client) {
		t.Errorf("got %+v, %v", link, err)
	}
	if transport.Omission() == nil {
		t.Error("the empty table passed for a whole one")
	}
}

func TestAnEmptySnapshotLacksEverything(t *testing.T) {
	_, service, client := open(t, new(snapshot.Snapshot))
	_, saErr := sa.Get(t.Context(), client, wire.Node.LID.Is(1))
	smps := qp0.NewClient(service, qp0.Config{})
	for _, err := range []error{saErr, smps.Get(t.Context(), qp0.Target{}, new(wire.NodeInfo), 0), smps.Get(t.Context(), qp0.Target{LID: 1}, new(wire.NodeInfo), 0)} {
		if !errors.Is(err, sasubnet.ErrLacks) {
			t.Errorf("got %v", err)
		}
	}
}
