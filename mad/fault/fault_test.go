package fault_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/fault"
	"github.com/madstack/madstack/mad/madtest"
)

var route = mad.Route{Class: mad.ClassPerf, Version: 1, Methods: mad.Methods(mad.Get, mad.Send)}

func numbered(method mad.Method, n uint32) []byte {
	b := make([]byte, mad.Size)
	mad.Header{Class: route.Class, Version: route.Version, Method: method, Modifier: n}.Put(b)
	return b
}

const packetsSent = 4000

// cross sends numbered packets with the faults at one end, and returns the numbers that arrived whole.
func cross(t *testing.T, config fault.Config, incoming bool) (arrived []uint32, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		from, to := network.Attach(1), network.Attach(2)
		if incoming {
			to = fault.Wrap(to, config)
		} else {
			from = fault.Wrap(from, config)
		}
		defer from.Close()
		if _, err := to.Listen(route); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		for n := range uint32(packetsSent) {
			if _, err := from.Send([]mad.Packet{{Addr: mad.Addr{LID: 2, QP: 1}, Data: numbered(mad.Send, n)}}); err != nil {
				t.Fatal(err)
			}
		}
		time.AfterFunc(time.Minute, func() { _ = to.Close() })
		in := []mad.Packet{{Data: make([]byte, mad.Size)}}
		for _, err := to.Recv(in); err == nil; _, err = to.Recv(in) {
			if took = time.Since(began); len(in[0].Data) == mad.Size {
				arrived = append(arrived, binary.BigEndian.Uint32(in[0].Data[20:]))
			}
		}
	})
	return arrived, took
}

func TestEachFaultHappensAtItsRateInBothDirections(t *testing.T) {
	for _, incoming := range []bool{false, true} {
		for text, want := range map[string]struct {
			share     float64
			reordered bool
		}{"seed=1": {1, false}, "drop=0.2": {0.8, false}, "dup=0.2": {1.2, false}, "reorder=0.2": {1, true}, "delay=3ms": {1, false}} {
			config, _ := fault.Parse(text)
			arrived, took := cross(t, config, incoming)
			if share := float64(len(arrived)) / packetsSent; math.Abs(share-want.share) > 0.02 || slices.IsSorted(arrived) == want.reordered {
				t.Errorf("%s, incoming %v: %.3f arrived, in order: %v", text, incoming, share, slices.IsSorted(arrived))
			}
			if !want.reordered && took != config.Delay {
				t.Errorf("%s, incoming %v: took %v", text, incoming, took)
			}
		}
	}
	if whole, _ := cross(t, fault.Config{Truncate: 0.5}, true); math.Abs(float64(len(whole))/packetsSent-0.5) > 0.03 {
		t.Errorf("%d packets arrived whole", len(whole))
	}
}

func TestTheSeedFixesEveryPacketsFate(t *testing.T) {
	run := func(seed uint64) []uint32 {
		arrived, _ := cross(t, fault.Config{Drop: 0.1, Duplicate: 0.1, Reorder: 0.1, Seed: seed}, true)
		return arrived
	}
	if first := run(1); !slices.Equal(first, run(1)) || slices.Equal(first, run(2)) {
		t.Error("the faults do not follow the seed")
	}
}

func TestEveryLossIsNoticedOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		if _, err := madtest.NewService(t, network.Attach(1), mad.Config{}).Handle(route, func(w mad.Responder, _ mad.Request) error {
			return w.Reply(nil)
		}); err != nil {
			t.Fatal(err)
		}
		client := madtest.NewService(t, fault.Wrap(network.Attach(2), fault.Config{Drop: 0.3}), mad.Config{Tries: 100})
		began := time.Now()
		for range 200 {
			response, err := client.Do(t.Context(), mad.Addr{LID: 1, QP: 1}, numbered(mad.Get, 0), nil)
			if err != nil {
				t.Fatal(err)
			}
			response.Release()
		}
		// The service's own backstop would take more than twice as long.
		if retries := client.Stats().Retries; retries < 100 || time.Since(began) != time.Duration(retries)*time.Second {
			t.Errorf("%d retries took %v", retries, time.Since(began))
		}
	})
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	want := fault.Config{Drop: 0.1, Duplicate: 0.2, Reorder: 0.3, Truncate: 1, Delay: 2 * time.Millisecond, Seed: 7}
	if got, err := fault.Parse("drop=0.1, dup=.2,reorder=0.3,truncate=1,delay=2ms,seed=7"); got != want || err != nil {
		t.Errorf("got %+v and %v", got, err)
	}
	for _, text := range []string{"drop", "drop=5", "dup=NaN", "reorder=-1", "delay=2", "delay=-1s", "seed=x", "loss=0.1"} {
		name, _, _ := strings.Cut(text, "=")
		if _, err := fault.Parse(text); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: error is %v", text, err)
		}
	}
}

func ExampleWrap() {
	var network madtest.Network
	link := fault.Wrap(network.Attach(2), fault.Config{Drop: 1})
	service := mad.NewService(link, mad.Config{Timeout: time.Millisecond, Tries: 3})
	defer service.Close()

	_, err := service.Do(context.Background(), mad.Addr{LID: 1, QP: 1}, numbered(mad.Get, 0), nil)
	fmt.Println(err)
	// Output: PerfMgt Get of attribute 0x0000 to LID 1 timed out after 3 tries of 1ms
}
