package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// FECModes reads [snapshot.Port.Extended] of those of the ports that have it. Without it, [Counters] and
// [CountersOf] leave the FEC counters out of the details. It does nothing from a port that sends no SMPs.
func FECModes(ctx context.Context, client *qp0.Client, s *snapshot.Snapshot, ports []*snapshot.Port, config Config) error {
	blocks := map[*snapshot.Port]int{}
	for _, p := range ports {
		end := p.EndPort()
		offered := end.Info == nil || end.Info.CapabilityMask&wire.CapHasMask2 != 0 && end.Info.CapabilityMask2&wire.Cap2PortInfoExtended != 0
		if offered && p.Number > 0 && !isDown(p) && end.LID.IsUnicast() {
			blocks[p] = 1
		}
	}
	err := askBlocks(ctx, client, s, config, snapshot.ItemExtended, func(p *snapshot.Port) int { return blocks[p] },
		func(q question, data []byte) (err error) {
			q.port.Extended, err = decode[wire.PortInfoExtended](data)
			return err
		})
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("read the FEC modes: %w", err)
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Missing == snapshot.ItemExtended && isRefusal(g.Err) })
	endStage(s, 0)
	return nil
}
