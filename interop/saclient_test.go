//go:build interop

package interop

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/umad/ibsim"
)

var (
	labGroup          = mad.GID{0xff, 0x12, 0x12, 0x34, 15: 1}
	labBroadcastGroup = mad.GID{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 12: 0xff, 0xff, 0xff, 0xff}
)

// A clientLab is OpenSM on a small fat tree, and a trusted client that sees all it holds.
type clientLab struct {
	*testing.T
	subnet  *lab.Subnet
	sm      *lab.OpenSM
	witness *sa.Client
}

func newClientLab(t *testing.T) *clientLab {
	l := &clientLab{T: t, subnet: lab.StartIbsim(t, lab.FatTree(t, 4, 2))}
	l.sm = l.subnet.StartOpenSM()
	l.witness, _ = l.dial("node00007", sa.Config{SMKey: 1})
	return l
}

func (l *clientLab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *clientLab) dial(host string, config sa.Config) (*sa.Client, *mad.Service) {
	l.Helper()
	transport, err := ibsim.Dial(l.Context(), ibsim.Config{Name: l.subnet.Name, Host: host})
	l.must(err)
	service := madtest.NewService(l, transport, mad.Config{Timeout: 500 * time.Millisecond})
	client, err := sa.NewClient(l.Context(), service, config)
	l.must(err)
	l.Cleanup(func() { l.must(client.Close(context.Background())) })
	return client, service
}

// dialForReports sets IsSM, without which ibsim delivers no requests.
func (l *clientLab) dialForReports(host string, config sa.Config) *sa.Client {
	client, service := l.dial(host, config)
	_, err := service.AdvertiseSM()
	l.must(err)
	return client
}

func witnessed[T any, P wire.Record[T]](l *clientLab, conds ...wire.Cond[T]) (all []T) {
	l.Helper()
	for record, err := range sa.Table[T, P](l.Context(), l.witness, conds...) {
		l.must(err)
		all = append(all, record)
	}
	return all
}

func (l *clientLab) joinState(c *sa.Client, mgid mad.GID) (state wire.JoinState) {
	l.Helper()
	for _, member := range witnessed(l, wire.Member.MGID.Is(mgid)) {
		if member.PortGID == c.Port().GID {
			state |= member.JoinState
		}
	}
	return state
}

func (l *clientLab) wantJoinState(c *sa.Client, mgid mad.GID, want wire.JoinState) {
	l.Helper()
	if got := l.joinState(c, mgid); got != want {
		l.Errorf("the join state in %v is %#x, want %#x", mgid, uint8(got), uint8(want))
	}
}

func (l *clientLab) await(what string, done func() bool) {
	l.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("gave up waiting for %s", what)
		}
	}
}

// wantGroupNotice skips notices about anything but groups.
func (l *clientLab) wantGroupNotice(s *sa.Subscription, trap wire.TrapNumber, mgid mad.GID) {
	l.Helper()
	ctx, cancel := context.WithTimeout(l.Context(), 20*time.Second)
	defer cancel()
	for {
		n, err := s.Next(ctx)
		l.must(err)
		if n.Trap == wire.TrapGroupCreated || n.Trap == wire.TrapGroupDeleted {
			if gid := n.Details().(*wire.GIDDetails).GID; n.Trap != trap || gid != mgid {
				l.Fatalf("got trap %d for %v, want %d for %v", n.Trap, gid, trap, mgid)
			}
			return
		}
	}
}

// awaitLoss wants s to say that notices may have been lost, and reads on until it has no more to say.
func (l *clientLab) awaitLoss(s *sa.Subscription) {
	l.Helper()
	for wait, told := 20*time.Second, false; ; wait, told = time.Second, true {
		ctx, cancel := context.WithTimeout(l.Context(), wait)
		_, err := s.Next(ctx)
		cancel()
		if told && errors.Is(err, context.DeadlineExceeded) {
			return
		} else if !errors.Is(err, sa.ErrNoticesLost) {
			l.Fatalf("got %v, want a loss of notices", err)
		}
	}
}

func TestSAClientJoinsAndLeavesOnOpenSM(t *testing.T) {
	l, ctx := newClientLab(t), t.Context()
	creator, _ := l.dial("node00001", sa.Config{})
	joiner, _ := l.dial("node00002", sa.Config{})
	if _, err := joiner.Join(ctx, labGroup, wire.JoinFull); !errors.Is(err, sa.StatusInsufficientComponents) {
		t.Errorf("joining a missing group gave %v", err)
	}
	created, err := creator.CreateGroup(ctx, labGroup, wire.JoinFull, wire.Member.QKey.Is(0x1122))
	l.must(err)
	joined, err := joiner.Join(ctx, labGroup, wire.JoinFull)
	l.must(err)
	if r := joined.Record(); r.QKey != 0x1122 || r.MLID != created.Record().MLID || !r.MLID.IsMulticast() {
		t.Errorf("joined %+v", r)
	}
	sender, err := joiner.Join(ctx, labGroup, wire.JoinFull|wire.JoinSendOnlyNonMember)
	l.must(err)
	l.must(sender.Close(ctx))
	l.wantJoinState(joiner, labGroup, wire.JoinFull)

	for _, key := range []mad.Key{0, 1} {
		neighbour, _ := l.dial("node00002", sa.Config{SMKey: key})
		_, err = neighbour.Join(ctx, labGroup, wire.JoinFull)
		l.must(err)
		l.must(neighbour.Close(ctx))
		l.wantJoinState(joiner, labGroup, wire.JoinFull)
	}
	l.must(joined.Close(ctx))
	l.wantJoinState(joiner, labGroup, 0)

	picked, err := creator.CreateGroup(ctx, mad.GID{}, wire.JoinFull)
	l.must(err)
	l.wantJoinState(creator, picked.Record().MGID, wire.JoinFull)
	_, err = creator.Join(ctx, labBroadcastGroup, wire.JoinFull)
	l.must(err)
	l.must(creator.Close(ctx))
	l.wantJoinState(creator, labGroup, 0)
	l.wantJoinState(creator, picked.Record().MGID, 0)
	l.wantJoinState(creator, labBroadcastGroup, wire.JoinFull)
	l.must(creator.Leave(ctx, labBroadcastGroup, wire.JoinFull, true))
	l.wantJoinState(creator, labBroadcastGroup, 0)
	if err := creator.Leave(ctx, labBroadcastGroup, wire.JoinFull, true); !errors.Is(err, sa.StatusInvalidRequest) {
		t.Errorf("leaving twice gave %v", err)
	}
}

func TestSAClientRenewsAServiceOnOpenSM(t *testing.T) {
	l, ctx := newClientLab(t), t.Context()
	client, _ := l.dial("node00001", sa.Config{})
	ad, err := client.Register(ctx, wire.ServiceRecord{ID: 7, Lease: 3, Name: wire.TextOf("renewed"), Data16: [8]uint16{7: 0x0102}})
	l.must(err)
	_, err = sa.Set(ctx, client, wire.Service.ID.Is(8), wire.Service.GID.Is(client.Port().GID), wire.Service.PKey.Is(mad.DefaultPKey), wire.Service.Lease.Is(4))
	l.must(err)
	l.await("a longer lease to expire", func() bool { return len(witnessed(l, wire.Service.ID.Is(8))) == 0 })
	if got := witnessed[wire.ServiceRecord](l); len(got) != 1 || got[0].Name != ad.Record().Name || got[0].Data16[7] != 0x0102 {
		t.Errorf("the SA has %+v", got)
	}
	l.must(ad.Close(ctx))
	_, err = client.Register(ctx, wire.ServiceRecord{ID: 9})
	l.must(err)
	l.must(client.Unregister(ctx, 9, mad.GID{}, 0))
	if err := client.Unregister(ctx, 7, mad.GID{}, 0); !errors.Is(err, sa.StatusNoRecords) || len(witnessed[wire.ServiceRecord](l)) != 0 {
		t.Errorf("unregistering a closed service gave %v", err)
	}
}

func TestSAClientSubscribesOnOpenSM(t *testing.T) {
	l, ctx := newClientLab(t), t.Context()
	client := l.dialForReports("node00005", sa.Config{})
	groups, err := client.Subscribe(ctx, wire.TrapGroupCreated, wire.TrapGroupDeleted)
	l.must(err)
	all, err := client.Subscribe(ctx)
	l.must(err)
	for range 2 { // a second copy of any notice would come out of turn
		m, err := l.witness.CreateGroup(ctx, labGroup, wire.JoinFull)
		l.must(err)
		l.wantGroupNotice(all, wire.TrapGroupCreated, labGroup)
		l.wantGroupNotice(groups, wire.TrapGroupCreated, labGroup)
		l.must(m.Close(ctx))
		l.wantGroupNotice(all, wire.TrapGroupDeleted, labGroup)
		l.wantGroupNotice(groups, wire.TrapGroupDeleted, labGroup)
	}
	for i, s := range []*sa.Subscription{groups, all} {
		l.must(s.Close(ctx))
		if left := witnessed[wire.InformInfoRecord](l); len(left) != 1-i {
			t.Errorf("the SA still has %+v", left)
		}
	}
}

func TestSAClientResolvesPathsOnOpenSM(t *testing.T) {
	l, ctx := newClientLab(t), t.Context()
	client, _ := l.dial("node00001", sa.Config{})
	self := wire.Path.SGID.Is(client.Port().GID)
	want := witnessed(l, self)
	queries := []wire.Query[wire.PathRecord]{wire.Where(self, wire.Path.DLID.Is(0x4000))}
	for i := range 500 {
		queries = append(queries, wire.Where(self, wire.Path.DGID.Is(want[i%len(want)].DGID)))
	}
	results := 0
	for i, r := range client.ResolvePaths(ctx, slices.Values(queries)) {
		if results++; i == 0 && !errors.Is(r.Err, sa.StatusNoRecords) || i > 0 && (r.Err != nil || r.Path != want[(i-1)%len(want)]) {
			t.Errorf("query %d gave %+v", i, r)
		}
	}
	if results != len(queries) {
		t.Errorf("got %d results", results)
	}

	var destinations, reached []mad.GID
	for _, path := range want[:10] {
		destinations = append(destinations, path.DGID)
	}
	for path, err := range client.MultiPaths(ctx, []mad.GID{client.Port().GID}, destinations) {
		l.must(err)
		reached = append(reached, path.DGID)
	}
	if !slices.Equal(reached, destinations) {
		t.Errorf("GetMulti reached %v, want %v", reached, destinations)
	}
}

func TestSAClientSurvivesANewOpenSM(t *testing.T) {
	for name, replace := range map[string]func(*clientLab){
		"restarted": func(l *clientLab) { l.sm.Restart() },
		"moved": func(l *clientLab) {
			l.sm.Stop()
			l.subnet.On("node00003").StartOpenSM()
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, ctx := newClientLab(t), t.Context()
			client := l.dialForReports("node00005", sa.Config{CheckInterval: 200 * time.Millisecond})
			m, err := client.CreateGroup(ctx, labGroup, wire.JoinFull, wire.Member.QKey.Is(0x1122))
			l.must(err)
			_, err = client.Register(ctx, wire.ServiceRecord{ID: 7, Lease: wire.LeaseForever})
			l.must(err)
			s, err := client.Subscribe(ctx, wire.TrapGroupDeleted)
			l.must(err)

			replace(l)
			l.await("the restoration", func() bool {
				return l.joinState(client, labGroup) == wire.JoinFull &&
					len(witnessed[wire.ServiceRecord](l)) == 1 && len(witnessed[wire.InformInfoRecord](l)) == 1
			})
			if got := witnessed(l, wire.Member.MGID.Is(labGroup))[0]; got.QKey != 0x1122 || got.MTU != m.Record().MTU {
				t.Errorf("the group came back as %+v", got)
			}
			l.awaitLoss(s)
			l.must(m.Close(ctx))
			l.wantGroupNotice(s, wire.TrapGroupDeleted, labGroup)
			l.must(client.Close(ctx))
			if left := len(witnessed[wire.ServiceRecord](l)) + len(witnessed[wire.InformInfoRecord](l)); left != 0 {
				t.Errorf("%d records are left", left)
			}
		})
	}
}
