package sa_test

import (
	"errors"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

const (
	smKey     mad.Key = 0x5eed
	clientLID mad.LID = 2
)

// A star is a subnet whose ports all hang on the first.
type star []sa.EndPort

func newStar(ports int) star {
	s := make(star, ports)
	for i := range s {
		s[i] = sa.EndPort{Prefix: mad.DefaultGIDPrefix, PKeys: []mad.PKey{mad.DefaultPKey}, MTU: wire.MTU4096, Rate: wire.Rate100G}
		s[i].Node = wire.NodeRecord{LID: mad.LID(i + 1), Description: wire.TextOf(fmt.Sprint("host", i+1))}
		s[i].Node.NodeType, s[i].Node.NodeGUID, s[i].Node.PortGUID = wire.NodeCA, mad.GUID(i+1), mad.GUID(i+1)
	}
	return s
}

func gidOf(lid mad.LID) mad.GID { return mad.DefaultGIDPrefix.GID(mad.GUID(lid)) }

func (s star) EndPorts() []sa.EndPort { return s }

func (star) Route(_, _ mad.LID) (sa.Route, bool) {
	return sa.Route{MTU: wire.MTU2048, Rate: wire.Rate100G, Lifetime: 18}, true
}

func (star) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	switch attr {
	case wire.AttrPortInfoRecord:
		yield(&wire.PortInfoRecord{LID: lid, PortInfo: wire.PortInfo{MKey: 77, CapabilityMask: wire.CapMask(lid)}})
	case wire.AttrGUIDInfoRecord:
		if yield(&wire.GUIDInfoRecord{LID: lid}); lid == 2 {
			return errors.New("this port is silent")
		}
	case wire.AttrLinkRecord:
		yield(&wire.LinkRecord{FromLID: lid, ToLID: 1})
	}
	return nil
}

// A bench is a server at LID 1, on a network to which clients attach.
type bench struct {
	testing.TB
	network madtest.Network
	server  *sa.Server
}

func newBench(t testing.TB, subnet sa.Subnet, config sa.ServerConfig) *bench {
	b := &bench{TB: t}
	config.SMKey = smKey
	var err error
	if b.server, err = sa.NewServer(b.service(madtest.SMLID), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.server.Close(); err != nil {
			t.Error(err)
		}
	})
	b.server.Publish(subnet)
	return b
}

func (b *bench) service(lid mad.LID) *mad.Service {
	return madtest.NewService(b, b.network.Attach(lid), mad.Config{})
}

func (b *bench) client(key mad.Key) *sa.Client {
	return newClient(b, b.service(clientLID), key)
}

func newClient(t testing.TB, service *mad.Service, key mad.Key) *sa.Client {
	t.Helper()
	client, err := sa.NewClient(t.Context(), service, sa.Config{SMKey: key})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// served runs a test in virtual time, with an untrusted client at clientLID.
func served(t *testing.T, subnet sa.Subnet, test func(t *testing.T, b *bench, client *sa.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, subnet, sa.ServerConfig{})
		test(t, b, b.client(0))
	})
}

func collect[T any](records iter.Seq2[T, error]) (all []T, err error) {
	for record, err := range records {
		if err != nil {
			return all, err
		}
		all = append(all, record)
	}
	return all, nil
}

func table[T any, P wire.Record[T]](t *testing.T, client *sa.Client, conds ...wire.Cond[T]) []T {
	t.Helper()
	all, err := collect(sa.Table[T, P](t.Context(), client, conds...))
	if err != nil {
		t.Fatal(err)
	}
	return all
}
