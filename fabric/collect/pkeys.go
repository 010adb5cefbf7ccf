package collect

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

const pkeysPerBlock = len(wire.PKeyTable{}.PKeys)

// PKeys reads the P_Key tables of the end ports, and of the switch ports that face an adapter or
// a router, or enforce partitions. A table is whole or nil. The snapshot must come from [Cabling].
func PKeys(ctx context.Context, client *qp0.Client, s *snapshot.Snapshot, config Config) error {
	beginStage(s, snapshot.PKeys, snapshot.ItemPKeys)
	tables := pkeyTables{}
	err := askBlocks(ctx, client, s, config, snapshot.ItemPKeys, pkeyBlocks, func(q question, data []byte) error {
		var block wire.PKeyTable
		if err := block.Decode(data); err != nil {
			return err
		}
		tables.add(q.port, q.block, &block)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the P_Key tables: %w", err)
	}
	for p := range everyPort(s) {
		p.PKeys = tables.whole(p)
	}
	endStage(s, snapshot.PKeys)
	return nil
}

// pkeysFromSA leaves the part out if the SA refuses it, as it does without its SM_Key.
func pkeysFromSA(ctx context.Context, client *sa.Client, s *snapshot.Snapshot) error {
	byLID, tables := indexLIDs(s), pkeyTables{}
	err := forEachRecord(ctx, client, "P_Key tables", func(r *wire.PKeyTableRecord) error {
		end := byLID[r.LID]
		if end == nil || end.Node.Port(int(r.Port)) == nil {
			return nil // outside the snapshot
		}
		p, block := end.Node.Port(int(r.Port)), r.Block
		if int(block) >= pkeyBlocks(p) {
			block = bits.ReverseBytes16(block) // OpenSM gives it in its host's byte order
		}
		tables.add(p, int(block), &r.PKeyTable)
		return nil
	})
	if isRefusal(err) {
		return nil
	} else if err != nil {
		return err
	}
	for p := range everyPort(s) {
		p.PKeys = tables.whole(p)
		if p.PKeys == nil && pkeyBlocks(p) > 0 && p.FirstPlane() == p {
			s.Gaps = append(s.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemPKeys, Err: errNoRecord})
		}
	}
	endStage(s, snapshot.PKeys)
	return nil
}

// pkeyEntries returns the size of p's table, or 0 if it is not worth reading.
func pkeyEntries(p *snapshot.Port) int {
	switch {
	case p.Info == nil:
		return 0
	case p == p.EndPort():
		return int(p.Node.Info.PartitionCap)
	case p.Peer == nil || p.Node.Switch == nil:
		return 0
	case !p.Peer.Node.IsSwitch() || p.Info.PartitionEnforcementInbound || p.Info.PartitionEnforcementOutbound:
		return int(p.Node.Switch.PartitionEnforcementCap)
	}
	return 0
}

func pkeyBlocks(p *snapshot.Port) int { return blocksFor(pkeyEntries(p), pkeysPerBlock) }

// pkeyTables gathers blocks, which arrive in any order.
type pkeyTables map[*snapshot.Port]partialPKeys

type partialPKeys struct {
	keys   []mad.PKey // up to the last that is not zero
	blocks int
}

func (t pkeyTables) add(p *snapshot.Port, number int, block *wire.PKeyTable) {
	if number >= pkeyBlocks(p) {
		return
	}
	table, first := t[p], number*pkeysPerBlock
	for i, key := range block.PKeys[:min(pkeysPerBlock, pkeyEntries(p)-first)] {
		if key != 0 {
			table.keys = append(table.keys, make([]mad.PKey, max(0, first+i+1-len(table.keys)))...)
			table.keys[first+i] = key
		}
	}
	table.blocks++
	t[p] = table
}

// whole returns p's table, or nil if a block is missing.
func (t pkeyTables) whole(p *snapshot.Port) []mad.PKey {
	table, ok := t[p]
	if !ok || table.blocks < pkeyBlocks(p) {
		return nil
	}
	return append([]mad.PKey{}, table.keys...)
}
