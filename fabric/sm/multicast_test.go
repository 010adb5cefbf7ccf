package sm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// flood follows the switches' own tables from a host, and returns the hosts that get a copy.
func flood(t *testing.T, client *sa.Client, smps *qp0.Client, from string, mlid mad.LID) (reached []string) {
	t.Helper()
	names, links := map[mad.LID]string{}, table[wire.LinkRecord](t, client)
	lids, visited := lidsByName(t, client), map[mad.LID]bool{}
	for name, lid := range lids {
		names[lid] = name
	}
	var cross func(wire.LinkRecord)
	cross = func(in wire.LinkRecord) {
		at, index := qp0.Target{LID: in.ToLID}, uint32(mlid-mad.MinMulticastLID)
		if visited[at.LID] {
			t.Fatalf("%s gets the packet twice", names[at.LID])
		}
		if visited[at.LID] = true; names[at.LID][0] != 's' {
			reached = append(reached, names[at.LID])
			return
		}
		var info wire.SwitchInfo
		if must(0, smps.Get(t.Context(), at, &info, 0)); info.MulticastFDBTop < mlid {
			t.Errorf("%s forwards only up to %#x", names[at.LID], info.MulticastFDBTop)
		}
		for _, out := range links {
			if out.FromLID == at.LID && out.FromPort != in.ToPort {
				var block wire.MulticastFT
				must(0, smps.Get(t.Context(), at, &block, uint32(out.FromPort/16)<<28|index/32))
				if block.PortMasks[index%32]>>(out.FromPort%16)&1 != 0 {
					cross(out)
				}
			}
		}
	}
	cross(links[slices.IndexFunc(links, func(l wire.LinkRecord) bool { return l.FromLID == lids[from] })])
	slices.Sort(reached)
	return reached
}

func TestMulticastReachesExactlyTheMembers(t *testing.T) {
	const twoSpines = "a:1-s:1 b:1-s:200 c:1-s2:17 d:1-s3:1 e:1-s3:2 s:3-s4:1 s2:3-s4:2 s3:3-s4:3 s:4-s5:1 s2:4-s5:2 s3:4-s5:3"
	inLab(t, build(twoSpines), func(t *testing.T, l lab) {
		m, observer, smps := l.manager("a", sm.Config{}), l.client("a"), l.smps("a")
		mgid := must(mad.ParseGID("ff12:401b:ffff::ffff:ffff"))
		group := must(sa.Get(t.Context(), must(sa.NewClient(t.Context(), m.service, sa.Config{})), wire.Member.MGID.Is(mgid)))
		if group.MLID != 0xc000 || group.QKey != 0x0b1b || group.MTU != wire.MTU2048 || group.Rate != wire.Rate10G {
			t.Errorf("the broadcast group is %+v", group)
		}
		expect := func(from string, want ...string) {
			t.Helper()
			m.after(time.Second)
			if got := flood(t, observer, smps, from, group.MLID); !slices.Equal(got, want) {
				t.Errorf("from %s it reaches %v, want %v", from, got, want)
			}
		}
		clients := map[string]*sa.Client{}
		join := func(host string, state wire.JoinState) {
			clients[host] = l.client(host)
			must(clients[host].Join(t.Context(), mgid, state))
		}
		join("a", wire.JoinFull)
		m.after(time.Second)
		join("b", wire.JoinFull)
		if _, sets := m.after(time.Second); len(sets) != 1 || sets[wire.AttrMulticastFT] != 1 {
			t.Errorf("a join on the same switch took Sets %v, want one block", sets)
		}
		join("c", wire.JoinNonMember)
		join("d", wire.JoinSendOnlyFull)
		expect("a", "b", "c")
		expect("d", "a", "b", "c")
		for _, uplink := range []uint8{3, 4} {
			must(0, l.LinkDown("s2", uplink))
			expect("c", "a", "b")
			must(0, l.LinkUp("s2", uplink))
			m.after(time.Second)
		}
		must(0, clients["b"].Leave(t.Context(), mgid, wire.JoinFull, true))
		expect("d", "a", "c")

		other := must(observer.Join(t.Context(), must(mad.ParseGID("ff12:601b:ffff::1")), wire.JoinFull, wire.Member.QKey.Is(group.QKey),
			wire.Member.PKey.Is(mad.DefaultPKey), wire.Member.SL.Is(0), wire.Member.FlowLabel.Is(0), wire.Member.TrafficClass.Is(0))).Record()
		must(l.client("e").Join(t.Context(), other.MGID, wire.JoinFull))
		expect("d", "a", "c")
		group = other
		expect("e", "a")
	})
}
