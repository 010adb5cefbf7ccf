package registers

import (
	"fmt"
	"math"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
)

// BER has the bit error rates of a port's receiver.
type BER struct {
	// Raw is before FEC, Effective after it, and Symbol after retransmission too.
	// Each is 0 if no error was seen, and means nothing if Bits is 0.
	Raw, Effective, Symbol float64
	// Since is how long ago the counters were cleared, and Bits what has arrived in that time.
	Since time.Duration
	Bits  uint64
	// These are the errors behind Effective and Symbol.
	EffectiveErrors, SymbolErrors uint64
}

// noErrors is the magnitude that firmware gives to a rate of zero, as 15E-255.
const noErrors = 255

// BEROf returns the error rates of what p receives.
func BEROf(p *snapshot.Port) (BER, error) {
	data, err := QueryBER.findAt(p)
	if err != nil {
		return BER{}, err
	}
	group := data[pageAt:]
	rate := func(at int) float64 {
		magnitude, coefficient := group[at+2], group[at+3]&0xf
		if magnitude == noErrors {
			return 0
		}
		return float64(coefficient) / math.Pow10(int(magnitude))
	}
	return BER{
		Raw: rate(0x60), Effective: rate(0x64), Symbol: rate(0x68),
		Since: time.Duration(min(be.Uint64(group), uint64(math.MaxInt64/time.Millisecond))) * time.Millisecond,
		Bits:  be.Uint64(group[0x08:]), SymbolErrors: be.Uint64(group[0x10:]), EffectiveErrors: be.Uint64(group[0x7c:]),
	}, nil
}

// LinkDown says why a link last went down, as this end and the far end saw it.
type LinkDown struct{ Local, Remote Reason }

// LinkDownOf returns why p's link last went down. It is zero if it never did.
func LinkDownOf(p *snapshot.Port) (LinkDown, error) {
	data, err := QueryLinkDown.findAt(p)
	if err != nil {
		return LinkDown{}, err
	}
	return LinkDown{Local: Reason(data[pageAt+0x07]), Remote: Reason(data[pageAt+0x0b])}, nil
}

// A Reason is the firmware's code for why a link went down.
type Reason uint8

// Some reasons. [Reason.String] knows more.
const (
	ReasonNone        Reason = 0
	ReasonHighBER     Reason = 2
	ReasonRemoteFault Reason = 20
	ReasonCommand     Reason = 22
	ReasonUnplugged   Reason = 23
)

var reasonNames = map[Reason]string{
	0: "none", 1: "unknown", 2: "high BER", 3: "block lock lost", 4: "alignment lost", 5: "FEC sync lost",
	6: "PLL lock lost", 7: "FIFO overflow", 9: "too many minor errors", 10: "retransmission timeout",
	11: "heartbeat errors", 12: "credit watchdog", 13: "link integrity errors", 14: "buffer overrun",
	15: "out-of-band command", 16: "out-of-band command, with high BER", 17: "in-band command", 18: "in-band command, with high BER",
	20: "remote fault", 21: "peer began training", 22: "management command", 23: "cable unplugged", 24: "cable unreadable",
	25: "cable too hot", 26: "module current", 27: "power budget",
	28: "fast recovery: raw BER", 29: "fast recovery: effective BER", 30: "fast recovery: symbol BER", 31: "fast recovery: credit watchdog",
	32: "peer went to sleep", 33: "peer was disabled", 34: "peer was disabled and locked", 35: "peer too hot",
	36: "peer was forced down", 37: "peer was reset",
}

func (r Reason) String() string {
	if name, ok := reasonNames[r]; ok {
		return name
	}
	return fmt.Sprintf("reason %d", uint8(r))
}
