package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

var errNoRecord = errors.New("the SA does not list it")

// Forwarding reads the unicast forwarding table of every switch that gave its SwitchInfo.
// A switch has one gap for all the blocks that it lacks. The snapshot must come from [Cabling].
func Forwarding(ctx context.Context, client *qp0.Client, s *snapshot.Snapshot, config Config) error {
	forgetForwarding(s)
	blocks := func(p *snapshot.Port) int {
		if p.Number != 0 {
			return 0
		}
		return blocksFor(tableSize(p.Node), snapshot.BlockSize)
	}
	if err := askBlocks(ctx, client, s, config, snapshot.ItemForwarding, blocks, learnBlock); err != nil {
		return fmt.Errorf("read the forwarding tables: %w", err)
	}
	for _, n := range s.Nodes {
		trimUnread(n.Forwarding)
	}
	endStage(s, snapshot.Forwarding)
	return nil
}

// forwardingFromSA asks for one switch at a time, so that the SA never has to hold every table at once.
func forwardingFromSA(ctx context.Context, client *sa.Client, s *snapshot.Snapshot) error {
	forgetForwarding(s)
	used := usedBlocks(s)
	for _, n := range s.Nodes {
		if err := tableFromSA(ctx, client, s, n, used); err != nil {
			return err
		}
	}
	endStage(s, snapshot.Forwarding)
	return nil
}

// tableFromSA reads n's table, if it has one. An SA may leave out blocks in which no LID is used.
func tableFromSA(ctx context.Context, client *sa.Client, s *snapshot.Snapshot, n *snapshot.Node, used map[int]bool) error {
	if tableSize(n) == 0 {
		return nil
	}
	end := &n.Ports[0]
	err := forEachRecord(ctx, client, "forwarding tables", func(r *wire.LinearFTRecord) error {
		if r.LID == end.LID {
			storeBlock(n, int(r.Block), r.Ports[:])
		}
		return nil
	}, wire.LFT.LID.Is(end.LID))
	if err != nil && !isRefusal(err) {
		return err
	}
	for block := range used {
		if _, read := n.Forwarding.Lookup(mad.LID(block * snapshot.BlockSize)); !read && err == nil {
			err = errNoRecord
		}
	}
	if err != nil {
		s.Gaps = append(s.Gaps, snapshot.Gap{Port: end, Missing: snapshot.ItemForwarding, Err: err})
	}
	trimUnread(n.Forwarding)
	return nil
}

func usedBlocks(s *snapshot.Snapshot) map[int]bool {
	used := map[int]bool{}
	for lid := range indexLIDs(s) {
		used[int(lid)/snapshot.BlockSize] = true
	}
	return used
}

func forgetForwarding(s *snapshot.Snapshot) {
	beginStage(s, snapshot.Forwarding, snapshot.ItemForwarding)
	for _, n := range s.Nodes {
		n.Forwarding = nil
	}
}

// tableSize returns how many LIDs n forwards, from LID 0 on. It is 0 if n is not known to have a table.
func tableSize(n *snapshot.Node) int {
	if n.Switch == nil {
		return 0
	}
	return min(int(min(n.Switch.LinearFDBTop, mad.MaxUnicastLID))+1, int(n.Switch.LinearFDBCap))
}

func blocksFor(entries, perBlock int) int { return (entries + perBlock - 1) / perBlock }

func learnBlock(q question, data []byte) error {
	storeBlock(q.port.Node, q.block, data[:snapshot.BlockSize])
	return nil
}

func storeBlock(n *snapshot.Node, block int, ports []uint8) {
	if n.Forwarding == nil {
		n.Forwarding = unreadTable(tableSize(n))
	}
	if t := n.Forwarding; block < len(t.Unread) {
		copy(t.Ports[block*snapshot.BlockSize:], ports)
		t.Unread[block] = false
	}
}

func unreadTable(size int) *snapshot.Table {
	return &snapshot.Table{
		Ports:  slices.Repeat([]uint8{snapshot.NoRoute}, size),
		Unread: slices.Repeat([]bool{true}, blocksFor(size, snapshot.BlockSize)),
	}
}

func trimUnread(t *snapshot.Table) {
	if t != nil && !slices.Contains(t.Unread, true) {
		t.Unread = nil
	}
}
