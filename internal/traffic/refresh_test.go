package traffic_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/internal/traffic"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRefreshGetsOverAResetAndASilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const host = "gpu02 mlx5_1"
		subnet := must(sim.Start(t.Context(), sim.Demo(), sim.Config{}))
		defer subnet.Close()
		service := mad.NewService(must(subnet.Attach("")), mad.Config{})
		defer service.Close()
		s := must(collect.Fabric(t.Context(), service, collect.Config{Around: []string{host}}))
		ports := must(traffic.Ports(s, must(hosts.NewResolver(s).Resolve(host))))
		client, load := must(pm.NewClient(t.Context(), service)), traffic.Load{Port: s.Around[0]}
		refresh := func(change, want error, gaps int) {
			t.Helper()
			must(0, change)
			time.Sleep(time.Second)
			must(0, traffic.Refresh(t.Context(), client, s, ports))
			if gbps, err := load.Gbps(); !errors.Is(err, want) || err == nil && gbps != 8 || len(s.Gaps) != gaps {
				t.Errorf("got %v Gb/s, %v and gaps %v; want %v", gbps, err, s.Gaps, want)
			}
		}
		refresh(subnet.SetCounterRate(host, 1, pm.XmitBytes, 1e9), traffic.ErrUnread, 0)
		refresh(nil, nil, 0)
		refresh(subnet.SetCounter(host, 1, pm.XmitBytes, 0), traffic.ErrReset, 0)
		refresh(nil, nil, 0)
		refresh(subnet.Silence(host, true), traffic.ErrUnread, 1)
		refresh(subnet.Silence(host, false), traffic.ErrUnread, 0)
		refresh(nil, nil, 0)
	})
}
