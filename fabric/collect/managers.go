package collect

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// Managers asks each port that advertises a subnet manager for its state, since an SA
// knows only what its own master last heard. The snapshot must come from [Cabling].
func Managers(ctx context.Context, client *qp0.Client, s *snapshot.Snapshot, config Config) error {
	beginStage(s, snapshot.Managers, snapshot.ItemManager)
	infos := map[*snapshot.Port]*wire.SMInfo{}
	blocks := func(p *snapshot.Port) int {
		if advertisesManager(p) {
			return 1
		}
		return 0
	}
	err := askBlocks(ctx, client, s, config, snapshot.ItemManager, blocks, func(q question, data []byte) (err error) {
		infos[q.port], err = decode[wire.SMInfo](data)
		return err
	})
	if err != nil {
		return fmt.Errorf("ask the subnet managers: %w", err)
	}
	setManagers(s, infos)
	return nil
}

// ManagersFromSA lists the subnet managers as the master last heard them. One that
// advertises itself and has no record is listed without Info.
func ManagersFromSA(ctx context.Context, client *sa.Client, s *snapshot.Snapshot) error {
	beginStage(s, snapshot.Managers, snapshot.ItemManager)
	byLID, infos := indexLIDs(s), map[*snapshot.Port]*wire.SMInfo{}
	err := forEachRecord(ctx, client, "subnet managers", func(r *wire.SMInfoRecord) error {
		infos[byLID[r.LID]] = new(r.SMInfo)
		return nil
	})
	if err == nil {
		setManagers(s, infos)
	}
	return err
}

func advertisesManager(p *snapshot.Port) bool {
	return p == p.EndPort() && p.Info != nil && p.Info.CapabilityMask&wire.CapIsSM != 0 && p.FirstPlane() == p
}

func setManagers(s *snapshot.Snapshot, infos map[*snapshot.Port]*wire.SMInfo) {
	s.Managers = nil
	for p := range everyPort(s) {
		info := infos[p]
		if info != nil {
			info.SMKey = 0
		}
		if info != nil || advertisesManager(p) {
			s.Managers = append(s.Managers, snapshot.Manager{Port: p, Info: info})
		}
	}
	endStage(s, snapshot.Managers)
}
