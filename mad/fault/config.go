// Package fault makes a [mad.Transport] lose, repeat, reorder, delay and cut
// packets, to show how a program fares on a bad link.
package fault

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// Config says what goes wrong. Each chance is from 0 to 1, and applies to every
// packet in either direction. The zero Config has no faults.
type Config struct {
	Drop      float64
	Duplicate float64
	// Reorder is the chance that a packet is held back for up to a millisecond
	// more than Delay, so that later ones overtake it.
	Reorder float64
	// Truncate is the chance that a received packet is cut short. Sent ones are
	// not, as the transport would pad them and so hide the damage.
	Truncate float64
	// Delay is added to every packet, each way.
	Delay time.Duration
	// Seed fixes the fate of the nth packet in each direction.
	Seed uint64
}

// Parse reads settings such as "drop=0.05,dup=0.05,reorder=0.05,truncate=0.01,delay=2ms,seed=1".
func Parse(text string) (Config, error) {
	var c Config
	chances := map[string]*float64{"drop": &c.Drop, "dup": &c.Duplicate, "reorder": &c.Reorder, "truncate": &c.Truncate}
	for setting := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(setting, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		var err error
		switch chance := chances[name]; {
		case chance != nil:
			if *chance, err = strconv.ParseFloat(value, 64); err != nil || !(*chance >= 0 && *chance <= 1) {
				return Config{}, fmt.Errorf("%s is %q, want a chance from 0 to 1", name, value)
			}
		case name == "delay":
			if c.Delay, err = time.ParseDuration(value); err != nil || c.Delay < 0 {
				return Config{}, fmt.Errorf("delay is %q, want a time such as 2ms", value)
			}
		case name == "seed":
			if c.Seed, err = strconv.ParseUint(value, 0, 64); err != nil {
				return Config{}, fmt.Errorf("seed is %q, want a whole number", value)
			}
		default:
			return Config{}, fmt.Errorf("unknown fault %q, want drop, dup, reorder, truncate, delay or seed", name)
		}
	}
	return c, nil
}

// A fate is what happens to one packet.
type fate struct {
	copies int
	delay  time.Duration
	cut    float64 // the share that is kept, if below 1
}

// roll always draws the same amount, so that one packet's fate does not shift the next one's.
func (c *Config) roll(dice *rand.Rand) fate {
	drop, duplicate, reorder, truncate, degree := dice.Float64(), dice.Float64(), dice.Float64(), dice.Float64(), dice.Float64()
	f := fate{copies: 1, delay: c.Delay, cut: 1}
	if drop < c.Drop {
		f.copies = 0
	} else if duplicate < c.Duplicate {
		f.copies = 2
	}
	if reorder < c.Reorder {
		f.delay += 1 + time.Duration(degree*float64(time.Millisecond))
	}
	if truncate < c.Truncate {
		f.cut = degree
	}
	return f
}
