package sa

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// ErrIPoIBGroup is wrapped by the error of [Client.Leave] for a group of IP over InfiniBand.
var ErrIPoIBGroup = errors.New("the group belongs to IPoIB, and leaving it can cut off this host's IP traffic")

const (
	everyJoinState = wire.JoinFull | wire.JoinNonMember | wire.JoinSendOnlyNonMember | wire.JoinSendOnlyFull
	// defaultGroupQKey has its top bit clear, so that unprivileged programs may use it.
	defaultGroupQKey = 0x01234567
)

type joinConds = []wire.Cond[wire.MCMemberRecord]

func signedAs(mgid mad.GID, signatures ...uint16) bool {
	return slices.Contains(signatures, binary.BigEndian.Uint16(mgid[2:]))
}

func belongsToIPoIB(mgid mad.GID) bool { return signedAs(mgid, signatureIPv4, signatureIPv6) }

// A joinKey is one way, a single bit, of belonging to a group.
type joinKey struct {
	mgid mad.GID
	bit  wire.JoinState
}

func joinKeys(mgid mad.GID, state wire.JoinState) iter.Seq[joinKey] {
	return func(yield func(joinKey) bool) {
		for bit := wire.JoinFull; bit <= wire.JoinSendOnlyFull; bit <<= 1 {
			if state&bit != 0 && !yield(joinKey{mgid, bit}) {
				return
			}
		}
	}
}

func (k joinKey) String() string { return fmt.Sprintf("the %v membership of %v", k.bit, k.mgid) }

func (k joinKey) withdraw(ctx context.Context, c *Client) error {
	return remove(ctx, c, mad.Delete, c.joinQuery(k.mgid, k.bit, nil))
}

func (c *Client) joinQuery(mgid mad.GID, state wire.JoinState, conds joinConds) wire.Query[wire.MCMemberRecord] {
	m := &wire.Member
	return wire.Where(slices.Concat(conds, joinConds{m.MGID.Is(mgid), m.PortGID.Is(c.Port().GID), m.JoinState.Is(state)})...)
}

// A Membership keeps the local port in a multicast group. It is safe for concurrent use.
//
// If a new subnet manager lacks the group, a full member creates it again as
// it was. OpenSM refuses that for a link-local MGID that it picked itself.
type Membership struct {
	holder holder
	record *atomic.Pointer[wire.MCMemberRecord]
	kept   wire.JoinState
}

// Record returns the SA's latest answer to the join. The MLID may change when the subnet manager does.
func (m *Membership) Record() wire.MCMemberRecord { return *m.record.Load() }

// Kept returns the join states that [Membership.Close] leaves in place: those
// that the port may have had before, and all of them in an IPoIB group.
func (m *Membership) Kept() wire.JoinState { return m.kept }

// Err returns why the last attempt to restore the membership failed, or nil. Attempts go on.
func (m *Membership) Err() error { return m.holder.err() }

// Close leaves the group, except in the ways that [Membership.Kept] names or
// that another Membership of the client needs. After an error it may be called again.
func (m *Membership) Close(ctx context.Context) error { return m.holder.close(ctx) }

// Join adds the local port to a multicast group, which must meet the conditions.
func (c *Client) Join(ctx context.Context, mgid mad.GID, state wire.JoinState, conds ...wire.Cond[wire.MCMemberRecord]) (*Membership, error) {
	m, err := c.join(ctx, mgid, state, conds)
	if errors.Is(err, StatusInsufficientComponents) {
		return nil, fmt.Errorf("join %v: there is no such group yet: %w", mgid, err)
	} else if err != nil {
		return nil, fmt.Errorf("join %v: %w", mgid, err)
	}
	return m, nil
}

// CreateGroup is [Client.Join] for a group that need not exist yet. With a zero
// mgid the SA picks one. Unless the conditions say otherwise, the group is in
// the default partition, with Q_Key 0x01234567 and a zero SL, traffic class and flow label.
func (c *Client) CreateGroup(ctx context.Context, mgid mad.GID, state wire.JoinState, conds ...wire.Cond[wire.MCMemberRecord]) (*Membership, error) {
	if state&(wire.JoinFull|wire.JoinSendOnlyFull) == 0 {
		return nil, fmt.Errorf("create group %v: only a full or send-only full member can, not join state %#x", mgid, uint8(state))
	}
	defaults := creationConds(wire.MCMemberRecord{QKey: defaultGroupQKey, PKey: mad.DefaultPKey})
	m, err := c.join(ctx, mgid, state, append(defaults, conds...))
	if err != nil {
		return nil, fmt.Errorf("create group %v: %w", mgid, err)
	}
	return m, nil
}

// creationConds returns the components without which an SA creates no group.
func creationConds(like wire.MCMemberRecord) joinConds {
	m := &wire.Member
	return joinConds{
		m.QKey.Is(like.QKey), m.PKey.Is(like.PKey), m.SL.Is(like.SL),
		m.TrafficClass.Is(like.TrafficClass), m.FlowLabel.Is(like.FlowLabel),
	}
}

func checkJoinArgs(mgid mad.GID, state wire.JoinState) error {
	switch {
	case !mgid.IsMulticast() && !mgid.IsZero():
		return errors.New("a multicast GID starts with ff")
	case state == 0 || state&^everyJoinState != 0:
		return fmt.Errorf("join state %#x is not from 0x1 to 0xf", uint8(state))
	}
	return nil
}

func (c *Client) join(ctx context.Context, mgid mad.GID, state wire.JoinState, conds joinConds) (*Membership, error) {
	if err := checkJoinArgs(mgid, state); err != nil {
		return nil, err
	}
	if err := c.claims.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer c.claims.endTurn()
	before, err := c.priorJoin(ctx, mgid)
	if err != nil {
		return nil, err
	}
	record, err := callWith(ctx, c, mad.Set, c.joinQuery(mgid, state, conds))
	if err != nil {
		if mayHaveApplied(err) && !mgid.IsZero() {
			for key := range joinKeys(mgid, state) {
				c.claims.note(key, before.unproven || before.state&key.bit != 0)
			}
		}
		return nil, err
	}
	if before.unproven && !c.listsOwnJoin(ctx, mgid) {
		before.state = everyJoinState
	}
	m := &Membership{holder: holder{client: c}}
	for key := range joinKeys(record.MGID, state) {
		cl := c.claims.note(key, before.state&key.bit != 0)
		if cl.foreign {
			m.kept |= key.bit
		}
		cl.joined.Store(&record)
		m.record = &cl.joined
		m.holder.hold(cl, c.config.CheckInterval, func(ctx context.Context) error { return c.rejoin(ctx, key, &cl.joined) })
	}
	return m, nil
}

// A priorJoin is what is known of a port's part in a group before a join.
type priorJoin struct {
	state wire.JoinState // that it may have
	// unproven says that the SA listed no membership, but may hide them all.
	unproven bool
}

func (c *Client) priorJoin(ctx context.Context, mgid mad.GID) (priorJoin, error) {
	switch {
	case mgid.IsZero():
		return priorJoin{}, nil
	case belongsToIPoIB(mgid): // the kernel may also join at any later time
		return priorJoin{state: everyJoinState}, nil
	}
	state, err := c.listedJoin(ctx, mgid)
	if err == nil && state == everyJoinState {
		state, err = c.revealJoin(ctx, mgid)
	}
	unproven := state == 0
	if err == nil && unproven {
		// Nobody is in a group that does not exist.
		if _, err = Get(ctx, c, wire.Member.MGID.Is(mgid)); errors.Is(err, StatusNoRecords) {
			return priorJoin{}, nil
		}
	}
	if _, refused := errors.AsType[*mad.StatusError](err); refused && !errors.Is(err, mad.StatusBusy) {
		if !errors.Is(err, StatusTooManyRecords) {
			return priorJoin{state: everyJoinState}, nil
		}
		err = nil
	}
	return priorJoin{state, unproven}, err
}

// listedJoin asks how the port belongs to a group. An SA blanks the answer for
// an untrusted client, and then any state is possible.
func (c *Client) listedJoin(ctx context.Context, mgid mad.GID) (state wire.JoinState, err error) {
	gid := c.Port().GID
	for record, err := range Table(ctx, c, wire.Member.MGID.Is(mgid), wire.Member.PortGID.Is(gid)) {
		switch {
		case err != nil:
			return everyJoinState, err
		case record.MGID != mgid:
		case record.PortGID.IsZero() || record.JoinState == 0:
			state = everyJoinState
		case record.PortGID == gid:
			state |= record.JoinState
		}
	}
	return state, nil
}

// listsOwnJoin reports whether the SA shows the join that it has just granted.
func (c *Client) listsOwnJoin(ctx context.Context, mgid mad.GID) bool {
	state, err := c.listedJoin(ctx, mgid)
	return err == nil && state != 0
}

// revealJoin repeats a join that the client has at the SA, since the answer has all the port's states.
func (c *Client) revealJoin(ctx context.Context, mgid mad.GID) (wire.JoinState, error) {
	for key := range joinKeys(mgid, everyJoinState) {
		cl := c.claims.find(key)
		if cl == nil {
			continue
		}
		// A join that waits to be withdrawn serves too. Otherwise it would pass for another program's.
		held, leaving := len(c.claims.abandoned([]*claim{cl})) == 0, cl.joined.Load() != nil && !cl.foreign
		if held || leaving {
			record, err := callWith(ctx, c, mad.Set, c.joinQuery(mgid, key.bit, nil))
			return record.JoinState | key.bit, err
		}
	}
	return everyJoinState, nil
}

// rejoin joins the group as it is now, or else creates it as it was.
func (c *Client) rejoin(ctx context.Context, key joinKey, latest *atomic.Pointer[wire.MCMemberRecord]) error {
	m, was := &wire.Member, *latest.Load()
	var same joinConds
	if signedAs(key.mgid, signatureSA) { // a new SA may have picked it again, for another group
		same = joinConds{m.QKey.Is(was.QKey), m.PKey.Is(was.PKey)}
	}
	record, err := callWith(ctx, c, mad.Set, c.joinQuery(key.mgid, key.bit, same))
	if errors.Is(err, StatusInsufficientComponents) || errors.Is(err, StatusInvalidRequest) {
		conds := append(creationConds(was), m.MTU.Is(was.MTU), m.Rate.Is(was.Rate), m.HopLimit.Is(was.HopLimit), m.Scope.Is(was.Scope))
		record, err = callWith(ctx, c, mad.Set, c.joinQuery(key.mgid, key.bit, conds))
	}
	if err == nil {
		latest.Store(&record)
	}
	return err
}

// Leave takes the local port out of a group, whichever program joined it, and
// the client's own Memberships no longer restore those states. For an IPoIB
// group it needs force, or else its error wraps [ErrIPoIBGroup].
func (c *Client) Leave(ctx context.Context, mgid mad.GID, state wire.JoinState, force bool) error {
	err := checkJoinArgs(mgid, state)
	if err == nil && belongsToIPoIB(mgid) && !force {
		err = ErrIPoIBGroup
	}
	if err == nil {
		err = c.leave(ctx, mgid, state)
	}
	if meansGone(wire.AttrMCMemberRecord, err) {
		return fmt.Errorf("leave %v: the port is not a %v member: %w", mgid, state, err)
	} else if err != nil {
		return fmt.Errorf("leave %v: %w", mgid, err)
	}
	return nil
}

func (c *Client) leave(ctx context.Context, mgid mad.GID, state wire.JoinState) error {
	if err := c.claims.takeTurn(ctx); err != nil {
		return err
	}
	defer c.claims.endTurn()
	if _, err := callWith(ctx, c, mad.Delete, c.joinQuery(mgid, state, nil)); err != nil {
		return err
	}
	for key := range joinKeys(mgid, state) {
		c.claims.forget(key)
	}
	return nil
}
