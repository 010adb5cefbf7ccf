package docs_test

import (
	"context"
	"errors"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func followPorts(ctx context.Context, client *sa.Client, changed func(port mad.GID, up bool)) error {
	watch, err := client.Watch(ctx, sa.WatchConfig{Traps: []wire.TrapNumber{wire.TrapGIDUp, wire.TrapGIDDown}, Existing: true})
	if err != nil {
		return err
	}
	for {
		event, err := watch.Next(ctx)
		if errors.Is(err, sa.ErrNoticesLost) {
			log.Print(err) // what was missed follows
			continue
		} else if err != nil {
			return errors.Join(err, watch.Close(context.WithoutCancel(ctx)))
		}
		changed(event.Notice.Details().(*wire.GIDDetails).GID, event.Notice.Trap == wire.TrapGIDUp)
	}
}

func TestFollowPortsSeesACablePulled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		client, err := sa.NewClient(t.Context(), subnet.Client("gpu01 mlx5_0"), sa.Config{})
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Second, func() {
			if err := subnet.LinkDown("gpu02 mlx5_0", 1); err != nil {
				t.Error(err)
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		counts := map[bool]int{}
		err = followPorts(ctx, client, func(_ mad.GID, up bool) { counts[up]++ })
		if !errors.Is(err, context.DeadlineExceeded) || counts[true] == 0 || counts[false] != 1 {
			t.Errorf("%d ports came and %d went: %v", counts[true], counts[false], err)
		}
	})
}
