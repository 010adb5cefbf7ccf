package alarm_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/internal/alarm"
)

func TestAlarmsRingOnceAtTheirLastSetting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		began, rung := time.Now(), ""
		clock := alarm.NewClock(&mu, func(name rune, now time.Time) { rung += fmt.Sprintf("%c%v ", name, now.Sub(began)) })
		alarms := map[rune]*alarm.Alarm[rune]{}
		mu.Lock()
		for _, name := range "abcde" {
			alarms[name] = &alarm.Alarm[rune]{Owner: name}
			clock.Set(alarms[name], began.Add(2*time.Second))
		}
		clock.Set(alarms['a'], began.Add(3*time.Second))
		clock.Set(alarms['e'], began.Add(time.Second))
		clock.Cancel(alarms['c'])
		mu.Unlock()
		time.Sleep(time.Minute)
		mu.Lock()
		defer mu.Unlock()
		if want := "e1s b2s d2s a3s "; rung != want {
			t.Errorf("rang %q, want %q", rung, want)
		}
	})
}

func Example() {
	var mu sync.Mutex
	rung := make(chan string, 1)
	clock := alarm.NewClock(&mu, func(owner string, _ time.Time) { rung <- owner })
	mu.Lock()
	clock.Set(&alarm.Alarm[string]{Owner: "retry"}, time.Now())
	mu.Unlock()
	fmt.Println(<-rung)
	// Output: retry
}

func TestAlarmsSetInAnyOrderRingOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		random, due := rand.New(rand.NewPCG(1, 1)), map[int]time.Time{}
		clock := alarm.NewClock(&mu, func(n int, now time.Time) {
			if !due[n].Equal(now) {
				t.Errorf("alarm %d rang at %v, want %v", n, now, due[n])
			}
			delete(due, n)
		})
		alarms := make([]alarm.Alarm[int], 50)
		for range 5000 {
			mu.Lock()
			n := random.IntN(len(alarms))
			if alarms[n].Owner = n; random.IntN(4) == 0 {
				clock.Cancel(&alarms[n])
				delete(due, n)
			} else {
				due[n] = time.Now().Add(time.Second << random.IntN(6))
				clock.Set(&alarms[n], due[n])
			}
			mu.Unlock()
			time.Sleep(time.Duration(random.IntN(3e8)))
		}
		time.Sleep(time.Hour)
		mu.Lock()
		defer mu.Unlock()
		if len(due) > 0 {
			t.Errorf("%d alarms never rang", len(due))
		}
	})
}
