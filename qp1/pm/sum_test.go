package pm_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

var errorsOnly = pm.ReadConfig{ErrorsOnly: true}

func TestASumHidesNoError(t *testing.T) {
	for _, model := range models {
		onStar(t, model, func(t *testing.T, s *star) {
			ports := hubPorts()[:5]
			for _, counter := range pm.AllCounters() {
				if !counter.IsError() {
					continue
				}
				check(t, s.SetCounter("hub", 2, counter, 1))
				for i, result := range s.readAll(t.Context(), ports, errorsOnly) {
					check(t, result.Err)
					want(t, result.Counters, counter, show(s.read(ports[i]), counter))
				}
				check(t, s.SetCounter("hub", 2, counter, 0))
			}
		})
	}
}

func TestASilentSumFailsEveryPortInOneTimeout(t *testing.T) {
	onStar(t, sim.Counters64, func(t *testing.T, s *star) {
		s.read(port2)
		check(t, s.Silence("hub", true))
		start := time.Now()
		for _, result := range s.readAll(t.Context(), hubPorts(), errorsOnly) {
			if !errors.Is(result.Err, mad.ErrTimeout) || time.Since(start) > cycle {
				t.Fatalf("got %v after %v", result.Err, time.Since(start))
			}
		}
	})
}

func TestASwitchThatCannotSumIsAskedPortByPort(t *testing.T) {
	for _, claims := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := onAgent(t, func(w mad.Responder, r mad.Request) error {
				if r.Header.Attr == wire.AttrClassPortInfo {
					var info wire.ClassPortInfo
					if claims {
						info.CapabilityMask = wire.PerfCapAllPorts
					}
					return wire.Reply(w, info)
				}
				switch port := r.Bytes()[65]; {
				case port != 255:
					return wire.Reply(w, wire.PortCounters{LinkDowned: port})
				case claims:
					return mad.StatusInvalidValue
				}
				return wire.Reply(w, wire.PortCounters{}) // which must not be believed
			})
			ports, results := []pm.Port{{LID: 2, Number: 1}, {LID: 2, Number: 2}, {LID: 2, Number: 3}}, 0
			for i, result := range client.ReadAll(t.Context(), ports, errorsOnly) {
				results++
				check(t, result.Err)
				want(t, result.Counters, pm.LinkDowned, fmt.Sprint(ports[i].Number))
			}
			if results != len(ports) {
				t.Errorf("got %d results", results)
			}
		})
	}
}
