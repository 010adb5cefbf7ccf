package qp0_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

const leafName = "MF0;leaf01:MQM9700/U1"

// In the demo subnet, the local port has LID 1 and its switch LID 2.
var (
	leafByLID  = qp0.Target{LID: 2}
	leafByPath = qp0.Target{Path: qp0.Path{}.Then(1)}
)

func withDemo(t *testing.T, test func(t *testing.T, subnet *sim.Fabric, service *mad.Service)) {
	synctest.Test(t, func(t *testing.T) {
		subnet, err := sim.Start(t.Context(), sim.Demo(), sim.Config{})
		must(t, err)
		t.Cleanup(func() { must(t, subnet.Close()) })
		port, err := subnet.Attach("")
		must(t, err)
		test(t, subnet, madtest.NewService(t, port, mad.Config{}))
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func smpAttributes() []wire.Descriptor {
	return slices.DeleteFunc(wire.All(), func(d wire.Descriptor) bool {
		found, _ := wire.Lookup(mad.ClassSubnLID, d.ID)
		return found.Name != d.Name
	})
}

func encode(attribute wire.Attribute) []byte {
	b := make([]byte, attribute.Size())
	attribute.Put(b)
	return b
}

func TestEveryAttributeOfASimulatedSwitch(t *testing.T) {
	withDemo(t, func(t *testing.T, subnet *sim.Fabric, service *mad.Service) {
		const key = 0xfeed
		must(t, subnet.SetMKey(leafName, key, sim.ProtectReads))
		client := qp0.NewClient(service, qp0.Config{MKey: key})
		absent := []mad.AttrID{wire.AttrNotice, wire.AttrRandomFT, wire.AttrVendorDiag, wire.AttrSMInfo}
		unsettable := []mad.AttrID{wire.AttrNodeInfo, wire.AttrNodeDescription, wire.AttrPortInfoExtended}
		modifiers := map[mad.AttrID]uint32{wire.AttrPortInfo: 1, wire.AttrPortInfoExtended: 1, wire.AttrSLToVLTable: 0x0102, wire.AttrVLArbTable: 0x10001}
		for _, d := range smpAttributes() {
			for _, target := range []qp0.Target{leafByLID, leafByPath} {
				attribute, raw := d.New(), qp0.Raw{ID: d.ID}
				err := client.Get(t.Context(), target, attribute, modifiers[d.ID])
				if slices.Contains(absent, d.ID) {
					if !errors.Is(err, mad.StatusUnsupportedAttr) {
						t.Errorf("Get of %s at %v: %v", d.Name, target, err)
					}
					continue
				}
				must(t, errors.Join(err, client.Get(t.Context(), target, &raw, modifiers[d.ID])))
				if !bytes.HasPrefix(raw.Data[:], encode(attribute)) {
					t.Errorf("%s at %v is %+v, but %x by number", d.Name, target, attribute, raw.Data)
				}
				if info, ok := attribute.(*wire.PortInfo); ok {
					info.State, info.PhysState = mad.PortNoChange, 0
				}
				err = client.Set(t.Context(), target, attribute, modifiers[d.ID])
				if readOnly := slices.Contains(unsettable, d.ID); readOnly != (err != nil) {
					t.Errorf("Set of %s at %v: %v", d.Name, target, err)
				} else if !bytes.HasPrefix(raw.Data[:], encode(attribute)) {
					t.Errorf("Set of %s at %v changed it to %+v", d.Name, target, attribute)
				}
			}
		}
	})
}

func TestEveryAttributeSurvivesASetAndSparesTheRoute(t *testing.T) {
	withAgent(t, func(t *testing.T, client *qp0.Client, seen <-chan string) {
		pattern := make([]byte, mad.Size)
		for i := range pattern {
			pattern[i] = byte(0x81 + 7*i)
		}
		for _, d := range smpAttributes() {
			attribute := d.New()
			must(t, attribute.Decode(pattern))
			want := encode(attribute)
			clear(want[min(len(want), qp0.DataSize):])
			must(t, client.Set(t.Context(), qp0.Target{Path: qp0.Path{}.Then(1).Then(254)}, attribute, 0))
			if sent, got := <-seen, encode(attribute); !strings.HasSuffix(sent, " 0001fe00") || !bytes.Equal(got, want) {
				t.Errorf("%s: sent %s, and got\n%x, want\n%x", d.Name, sent, got, want)
			}
		}
	})
}

func TestAnAttributeTooLongForAnSMPIsRefused(t *testing.T) {
	withAgent(t, func(t *testing.T, client *qp0.Client, _ <-chan string) {
		p := qp0.NewPipeline[int](client, qp0.PipelineConfig{})
		p.Set(qp0.Target{LID: 7}, new(wire.ServiceRecord), 0, 0)
		queued, _ := p.Next(t.Context())
		for _, err := range []error{queued.Err, client.Set(t.Context(), qp0.Target{LID: 7}, new(wire.ServiceRecord), 0)} {
			if !errors.Is(err, mad.ErrMalformed) || !strings.Contains(err.Error(), "ServiceRecord") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestATimeoutSuggestsTheMKey(t *testing.T) {
	withDemo(t, func(t *testing.T, subnet *sim.Fabric, service *mad.Service) {
		must(t, subnet.SetMKey(leafName, 0xfeed, sim.ProtectReads))
		for key, want := range map[mad.Key]string{0: "protected by an M_Key", 0xbad: "the M_Key may be wrong"} {
			for _, target := range []qp0.Target{leafByLID, leafByPath} {
				err := qp0.NewClient(service, qp0.Config{MKey: key}).Get(t.Context(), target, new(wire.NodeInfo), 0)
				if !errors.Is(err, mad.ErrTimeout) || !strings.Contains(err.Error(), want) {
					t.Errorf("%v: got %v, want %q", target, err, want)
				}
			}
		}
	})
}

func TestReachFallsBackToADirectedRoute(t *testing.T) {
	withDemo(t, func(t *testing.T, subnet *sim.Fabric, service *mad.Service) {
		client := qp0.NewClient(service, qp0.Config{})
		for lid := mad.LID(1); lid <= 42; lid++ {
			var want, got wire.NodeInfo
			target, err := client.Reach(t.Context(), lid)
			if err != nil || target.LID != lid {
				t.Fatalf("LID %d is reached at %v: %v", lid, target, err)
			}
			must(t, client.Get(t.Context(), target, &want, 0))
			must(t, subnet.IgnoreLIDRoutedSMPs(want.PortGUID.String()))
			target, err = client.Reach(t.Context(), lid)
			must(t, err)
			if err := client.Get(t.Context(), target, &got, 0); err != nil || got != want {
				t.Errorf("LID %d is reached at %v, which is %+v: %v", lid, target, got, err)
			}
		}
		if _, err := client.Reach(t.Context(), 999); !errors.Is(err, mad.ErrTimeout) || !errors.Is(err, qp0.ErrDeadEnd) {
			t.Errorf("an unused LID: %v", err)
		}
	})
}

func TestSendTrapAwaitsItsRepress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		client := func(lid mad.LID) *qp0.Client {
			return qp0.NewClient(madtest.NewService(t, network.Attach(lid), mad.Config{}), qp0.Config{})
		}
		manager, node := client(1), client(7)
		notice := wire.Notice{IsGeneric: true, Trap: wire.TrapLocalChange, IssuerLID: 7}
		if err := node.SendTrap(t.Context(), 1, notice); !errors.Is(err, mad.ErrTimeout) {
			t.Errorf("with nobody listening: %v", err)
		}
		received := make(chan wire.Notice, 1)
		_, err := manager.HandleTraps(func(n wire.Notice) { received <- n })
		must(t, errors.Join(err, node.SendTrap(t.Context(), 1, notice)))
		if got := <-received; got != notice {
			t.Errorf("received %+v", got)
		}
	})
}
