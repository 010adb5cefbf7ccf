package linkctl

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A rig is the demo, seen from a host that is not the manager's.
type rig struct {
	*testing.T
	*simtest.Subnet
	service *mad.Service
	key     mad.Key
}

func inDemo(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		test(&rig{T: t, Subnet: subnet, service: subnet.Client("gpu01 mlx5_2")})
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) sweep() *snapshot.Snapshot {
	s, err := collect.Fabric(r.Context(), r.service, collect.Config{Parts: snapshot.Managers, MKey: r.key})
	r.must(err)
	return s
}

func (r *rig) ports(s *snapshot.Snapshot, names string) (ports []*snapshot.Port) {
	matches, err := hosts.NewResolver(s).Resolve(strings.Fields(names)...)
	r.must(err)
	for _, m := range matches {
		ports = append(ports, m.Ports()...)
	}
	return ports
}

func (r *rig) plan(s *snapshot.Snapshot, action Action, limit Limit, names string) *Plan {
	plan, err := NewPlan(s, action, limit, r.ports(s, names))
	r.must(err)
	return plan
}

// apply returns what became of each port.
func (r *rig) apply(plan *Plan) string {
	var outcomes []string
	for _, result := range plan.Apply(r.Context(), qp0.NewClient(r.service, qp0.Config{MKey: r.key}), 30*time.Second) {
		if result.Err != nil {
			outcomes = append(outcomes, Name(result.Port)+" "+result.Err.Error())
		} else {
			outcomes = append(outcomes, Name(result.Port)+" "+Condition(result.Now))
		}
	}
	return strings.Join(outcomes, "; ")
}

func (r *rig) change(action Action, limit Limit, names, want string) {
	r.Helper()
	if got := r.apply(r.plan(r.sweep(), action, limit, names)); got != want {
		r.Fatalf("%s %s:\n got %s\nwant %s", action, names, got, want)
	}
}

func TestObjections(t *testing.T) {
	inDemo(t, func(r *rig) {
		at := func(s *snapshot.Snapshot, name string) *snapshot.Port { return r.ports(s, name)[0] }
		forget := func(name string) func(*snapshot.Snapshot) {
			return func(s *snapshot.Snapshot) { p := at(s, name); p.Peer.Peer, p.Peer = nil, nil }
		}
		for _, c := range []struct {
			names, want string
			damage      func(*snapshot.Snapshot)
		}{
			{"leaf04/7", "", nil},
			{"leaf04/60", "", nil},
			{"leaf04/33-39", "", nil},
			{"gpu02:mlx5_[0-2]", "", nil},
			{"gpu01:mlx5_2", "local port", nil},
			{"leaf03/1", "local port", nil},
			{"leaf01/32", "subnet manager on mgmt01", nil},
			{"leaf01/33-40", "subnet manager on mgmt01", nil},
			{"storage01", "leaves storage01 with no link", nil},
			{"leaf02/32", "leaves storage01 with no link", nil},
			{"gpu02:mlx5_[0-2] leaf04/2", "leaves gpu02 with no link", nil},
			{"leaf04/33-36 spine02/13-16", "last uplink of leaf04", nil},
			{"spine01/1-16", "path from here to spine01", nil},
			{"leaf02/33-36 leaf04/37-40", "no switch above them in common", nil},
			{"leaf04/33-39", "last uplink of leaf04", func(s *snapshot.Snapshot) { at(s, "leaf04/40").State = mad.PortInit }},
			{"leaf04/33-39", "last uplink of leaf04", func(s *snapshot.Snapshot) { at(s, "spine02/16").State = 0 }},
			{"leaf04/33-39", "last uplink of leaf04", forget("leaf04/40")},
			{"leaf04/40", "behind it is not known", forget("leaf04/40")},
			{"leaf04/7", "no master", func(s *snapshot.Snapshot) { s.Managers[0].Info = nil }},
			{"leaf01/32", "subnet manager on mgmt01", func(s *snapshot.Snapshot) { s.Managers = nil }},
			{"leaf04/7", "subnet manager on gpu07", func(s *snapshot.Snapshot) {
				s.Managers = append(s.Managers, snapshot.Manager{Port: at(s, "leaf04/7").Peer})
			}},
			{"leaf04/7", "sweep is incomplete", func(s *snapshot.Snapshot) {
				s.Gaps = []snapshot.Gap{{Port: at(s, "leaf04/7").Peer, Missing: snapshot.ItemPortInfo, Err: mad.ErrTimeout}}
			}},
			{"leaf04/7", "duplicate GUID", func(s *snapshot.Snapshot) {
				s.Gaps = []snapshot.Gap{{Port: at(s, "leaf01/9"), Missing: snapshot.ItemNeighbour, Err: snapshot.ErrDuplicateGUID}}
			}},
		} {
			s := r.sweep()
			if c.damage != nil {
				c.damage(s)
			}
			for _, action := range []Action{Disable, Reset, Set} {
				got := strings.Join(r.plan(s, action, Limit{Speed: wire.HDR}, c.names).Objections, "; ")
				if !strings.Contains(got, c.want) || c.want == "" && got != "" {
					r.Errorf("%s %s: objections %q, want %q", action, c.names, got, c.want)
				}
			}
		}
	})
}

func TestRoutesAvoidTheLinksThatGoDown(t *testing.T) {
	inDemo(t, func(r *rig) {
		// The sweep reached leaf04 over both of these.
		r.change(Disable, Limit{}, "leaf03/33 leaf04/33", "leaf03/33 Disabled; leaf04/33 Disabled")
		r.change(Enable, Limit{}, "leaf03/33 leaf04/33", "leaf03/33 Active at 4x NDR; leaf04/33 Active at 4x NDR")
	})
}

func TestWhatIsForcedCanBeUndone(t *testing.T) {
	inDemo(t, func(r *rig) {
		r.change(Disable, Limit{}, "gpu01:mlx5_2 storage01 leaf02/32", "leaf02/32 Disabled; gpu01 mlx5_2/1 Disabled")
		r.change(Enable, Limit{}, "gpu01:mlx5_2", "gpu01 mlx5_2/1 Init at 4x NDR") // no manager was in sight
		r.change(Enable, Limit{}, "leaf02/32", "leaf02/32 Active at 4x NDR")
	})
}

func TestOnlyTheLimitChanges(t *testing.T) {
	inDemo(t, func(r *rig) {
		before := r.sweep()
		r.change(Set, Limit{Width: wire.Width2x, Speed: wire.EDR}, "gpu07:mlx5_3", "leaf04/7 Active at 2x EDR")
		r.change(Set, Limit{Speed: wire.QDR}, "leaf04/7", "leaf04/7 Active at 2x QDR")
		r.change(Set, Limit{Speed: wire.HDR}, "leaf04/33", "leaf04/33 Active at 4x HDR")
		r.change(Set, Limit{AllWidths, AllSpeeds}, "leaf04/7 spine01/13", "leaf04/7 Active at 4x NDR; spine01/13 Active at 4x NDR")
		r.change(Reset, Limit{}, "leaf04/7", "leaf04/7 Active at 4x NDR")
		const touched = "leaf04/7,33 spine01/13 gpu07:mlx5_3"
		for i, p := range r.ports(r.sweep(), touched) {
			if was := r.ports(before, touched)[i]; *p.Info != *was.Info {
				r.Errorf("%s is\n%+v, and was\n%+v", Name(p), p.Info, was.Info)
			}
		}
	})
}

func TestADisabledPortStaysDisabled(t *testing.T) {
	inDemo(t, func(r *rig) {
		r.change(Disable, Limit{}, "leaf04/7", "leaf04/7 Disabled")
		r.change(Set, Limit{Speed: wire.HDR}, "leaf04/7", "leaf04/7 Disabled")
		s := r.sweep()
		if _, err := NewPlan(s, Reset, Limit{}, r.ports(s, "leaf04/7")); err == nil {
			r.Error("a reset would enable it")
		}
		r.change(Enable, Limit{}, "leaf04/7", "leaf04/7 Active at 4x HDR")
	})
}

func TestALinkThatStaysDownStopsTheRest(t *testing.T) {
	inDemo(t, func(r *rig) {
		plan := r.plan(r.sweep(), Reset, Limit{}, "leaf04/6-7")
		r.must(r.LinkDown("leaf04", 6))
		if got := r.apply(plan); !strings.HasPrefix(got, "leaf04/6 has no link") || !strings.HasSuffix(got, "leaf04/7 was left alone") {
			r.Error(got)
		}
	})
}

func TestALinkThatCameUpSinceTheSweepIsLeftAlone(t *testing.T) {
	inDemo(t, func(r *rig) {
		r.must(r.LinkDown("leaf02", 32))
		plan := r.plan(r.sweep(), Disable, Limit{}, "leaf02/32")
		r.must(r.LinkUp("leaf02", 32))
		if got := r.apply(plan); !strings.Contains(got, "was left alone: it has become") {
			r.Error(got)
		}
	})
}

func TestMKeys(t *testing.T) {
	inDemo(t, func(r *rig) {
		const key = 0x1234
		r.must(r.SetMKey("leaf04", key, sim.ProtectKey))
		for _, action := range []Action{Disable, Reset} {
			if got := r.apply(r.plan(r.sweep(), action, Limit{}, "leaf04/7")); !strings.Contains(got, "the Set went unanswered") {
				r.Errorf("%s without the key: %s", action, got)
			}
		}
		r.key = key
		r.must(r.SetMKey("gpu01 mlx5_2", key, sim.ProtectKey))
		r.change(Disable, Limit{}, "gpu01:mlx5_2", "gpu01 mlx5_2/1 Disabled")
		var info wire.PortInfo
		r.must(qp0.NewClient(r.service, qp0.Config{MKey: key}).Get(r.Context(), qp0.Target{}, &info, 0))
		if info.MKey != key {
			r.Error("the Set changed the M_Key")
		}
	})
}
