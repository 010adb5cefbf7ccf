package alarm_test

import (
	"fmt"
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
