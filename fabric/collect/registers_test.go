package collect_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

// A vendorLink counts the vendor's MADs for each LID, and lets a test change them.
type vendorLink struct {
	mad.Transport
	tamper func(*mad.Packet, mad.Header)

	mu                sync.Mutex
	sent, outstanding map[mad.LID]int
	mostAtOnce        int // for one LID
	notGets           int
}

const nowhere mad.LID = 0xbfff

func (l *vendorLink) Send(packets []mad.Packet) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	packets = slices.Clone(packets)
	for i := range packets {
		p := &packets[i]
		h := must(mad.ParseHeader(p.Data))
		if h.Method != mad.Get {
			l.notGets++
		}
		if h.Class != registers.Class {
			continue
		}
		l.sent[p.Addr.LID]++
		l.outstanding[p.Addr.LID]++
		l.mostAtOnce = max(l.mostAtOnce, l.outstanding[p.Addr.LID])
		if p.Data = slices.Clone(p.Data); l.tamper != nil {
			l.tamper(p, h)
		}
	}
	return l.Transport.Send(packets)
}

func (l *vendorLink) Recv(packets []mad.Packet) (int, error) {
	n, err := l.Transport.Recv(packets)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range packets[:n] {
		l.outstanding[p.Addr.LID]--
	}
	return n, err
}

// readRegisters adds the registers to s, and returns the link that carried them and the time taken, in timeouts.
func (r rig) readRegisters(s *snapshot.Snapshot, config collect.Config, tamper func(*mad.Packet, mad.Header)) (*vendorLink, float64) {
	r.Helper()
	link := &vendorLink{Transport: must(r.Attach("")), tamper: tamper, sent: map[mad.LID]int{}, outstanding: map[mad.LID]int{}}
	service, start := madtest.NewService(r.T, link, mad.Config{}), time.Now()
	if err := collect.Registers(r.Context(), service, s, config); err != nil {
		r.Fatal(err)
	}
	return link, float64(time.Since(start)) / float64(service.Config().Timeout)
}

func withPlantedDemo(t *testing.T, test func(r rig, s *snapshot.Snapshot, leaf *snapshot.Port)) {
	t.Helper()
	withRig(t, sim.Demo(), func(r rig) {
		must(0, r.PlantDemoCounters())
		s := r.collect(collect.Config{})
		test(r, s, find(s, "leaf04"))
	})
}

func TestRegistersAreReadByGetsOneAtATime(t *testing.T) {
	withPlantedDemo(t, func(r rig, s *snapshot.Snapshot, leaf *snapshot.Port) {
		link, _ := r.readRegisters(s, collect.Config{}, nil)
		if link.notGets != 0 || link.mostAtOnce != 1 || len(s.Gaps) != 0 || !s.Parts.Has(snapshot.Registers) {
			r.Errorf("%d MADs were not Gets, a device had %d at once, gaps %q", link.notGets, link.mostAtOnce, gapsOf(s))
		}
		for a, b := range s.Links() {
			if near, far := must(registers.ModuleOf(a)), must(registers.ModuleOf(b)); near.Serial == "" || near.Serial != far.Serial {
				r.Errorf("%v has serial %q, and its far end %q", a, near.Serial, far.Serial)
			}
		}
		if ber := must(registers.BEROf(leaf.Node.Port(7))); ber.SymbolErrors != 1873 {
			r.Errorf("the dying cable has %+v", ber)
		}
		link, _ = r.readRegisters(s, collect.Config{SkipModules: true}, func(_ *mad.Packet, h mad.Header) {
			if id := uint16(h.Modifier); id == registers.PDDR || id == registers.PPCNT {
				r.Errorf("SkipModules asked for register %#x", id)
			}
		})
		if fans := must(registers.FansOf(leaf.Node)); len(fans) != 7 || link.sent[leaf.LID] != 4+len(fans) {
			r.Errorf("%d fans took %d MADs", len(fans), link.sent[leaf.LID])
		}
	})
}

func TestASilentVendorClassCostsOneTimeout(t *testing.T) {
	topology := must(fabric.FatTree(16, 2))
	for _, n := range topology.Nodes {
		n.VendorID = 0x0002c9
	}
	withRig(t, topology, func(r rig) {
		s := r.collect(collect.Config{})
		link, timeouts := r.readRegisters(s, collect.Config{}, func(p *mad.Packet, _ mad.Header) { p.Addr.LID = nowhere })
		if asked := len(link.sent); timeouts > 1.5 || asked == 0 || asked > 2*32 || len(s.Gaps) > 0 {
			r.Errorf("asking %d of %d devices took %.2f timeouts; gaps %q", asked, len(s.Nodes), timeouts, gapsOf(s))
		}
		for p := range s.Ports() {
			if _, err := registers.ModuleOf(p); !errors.Is(err, registers.ErrUnsupported) {
				r.Fatalf("%v: %v", p, err)
			}
		}
	})
}

func TestARegisterThatADeviceLacksIsAskedForOnce(t *testing.T) {
	withPlantedDemo(t, func(r rig, s *snapshot.Snapshot, leaf *snapshot.Port) {
		asked := 0
		r.readRegisters(s, collect.Config{}, func(p *mad.Packet, h mad.Header) {
			if p.Addr.LID == leaf.LID && h.Modifier == uint32(registers.PPCNT) {
				h.Modifier, asked = 0x7777, asked+1
				h.Put(p.Data)
			}
		})
		_, err := registers.BEROf(leaf.Node.Port(7))
		if asked != 1 || !errors.Is(err, registers.ErrUnsupported) || len(s.Gaps) > 0 || must(registers.ModuleOf(leaf.Node.Port(7))).Serial == "" {
			r.Errorf("asked %d times, got %v, gaps %q", asked, err, gapsOf(s))
		}
	})
}

func TestADeviceThatFallsSilentHasGaps(t *testing.T) {
	withPlantedDemo(t, func(r rig, s *snapshot.Snapshot, leaf *snapshot.Port) {
		link, _ := r.readRegisters(s, collect.Config{}, func(p *mad.Packet, h mad.Header) {
			if p.Addr.LID == leaf.LID && h.Modifier == uint32(registers.PDDR) {
				p.Addr.LID = nowhere
			}
		})
		_, err := registers.ModuleOf(leaf.Node.Port(7))
		if !errors.Is(err, registers.ErrNotRead) || !slices.Contains(gapsOf(s), "leaf04/7 register") || link.sent[leaf.LID] > 20 {
			r.Errorf("got %v after %d MADs, gaps %q", err, link.sent[leaf.LID], gapsOf(s))
		}
		for _, gap := range s.Gaps {
			if gap.Port.Node != leaf.Node || !errors.Is(gap, mad.ErrTimeout) {
				r.Error(gap)
			}
		}
	})
}

func TestADeviceThatIsSilentWhileItsModelAnswersIsNotRead(t *testing.T) {
	withPlantedDemo(t, func(r rig, s *snapshot.Snapshot, leaf *snapshot.Port) {
		_, timeouts := r.readRegisters(s, collect.Config{}, func(p *mad.Packet, _ mad.Header) {
			if p.Addr.LID == leaf.LID {
				p.Addr.LID = nowhere
			}
		})
		_, err := registers.ModuleOf(leaf.Node.Port(7))
		if !errors.Is(err, registers.ErrNotRead) || len(s.Gaps) != 1 || s.Gaps[0].Port != leaf || timeouts > 1.5 {
			r.Errorf("got %v after %.2f timeouts, gaps %q", err, timeouts, gapsOf(s))
		}
	})
}
