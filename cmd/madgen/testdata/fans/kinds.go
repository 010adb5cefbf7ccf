package fans

import (
	units "example.com/fans/units"
	ib "github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const lanes = 3

type (
	flag  bool
	mac   [6]byte
	limit struct {
		Low  int8  `wire:"0:4"`
		High uint8 `wire:"4:4"`
	}

	//wire:attribute id=0xff00 size=29
	mixed struct {
		Odd   uint32           `wire:"0:24"`
		On    flag             `wire:"24"`
		Volts units.Millivolts `wire:"25:11"`
		Wide  bool             `wire:"36:12"`
		MAC   mac              `wire:"48"`
		LID   ib.LID           `wire:"96"`
		Warn  limit            `wire:"112,name=warn"`
		Lanes [lanes]limit     `wire:"120:8,name=lane"`
		Askew [2]byte          `wire:"148"`
		Key   ib.Key           `wire:"0168"`
		_     int
	}
)

// packed has no spare byte for a wide load, before or after its elements.
//
//wire:attribute id=2 size=6
type packed struct {
	Values [2]int32 `wire:"0:24"`
}

//wire:attribute id=3 size=9200
type long struct {
	Name   wire.Text       `wire:"0"`
	GID    ib.GID          `wire:"512"`
	Inform wire.InformInfo `wire:"640,name=inform"`
	Serial [4]byte         `wire:"928,hex"`
	Words  [1100]uint64    `wire:"1024"`
	Last   int64           `wire:"73536"`
}

//wire:attribute id=4 size=1
type empty struct{}
