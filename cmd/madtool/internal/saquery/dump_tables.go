package saquery

import (
	"math/bits"

	"github.com/madstack/madstack/mad/wire"
)

const (
	tableOffset = 64 // in bits: every record here has its block after an 8-byte identifier
	tableColumn = 27
	firstMLID   = 0xc000
)

// entry returns the place of a block's element i.
func entry(i, width int) span { return span{tableOffset + i*width, width} }

// cells adds a row of 16 entries, each step entries after the last.
func (p *page) cells(label string, first, step, width int) *page {
	p.write("\t\t" + label)
	for i := range 16 {
		p.value(entry(first+i*step, width), padded(2)).write("|")
	}
	return p.write("\n")
}

func (look) slToVL() dump {
	return newPage(new(wire.SLToVLRecord), "SL2VLTableRecord dump:\n", tableColumn).lines([]line{
		{"LID", "lid", decimal},
		{"InPort", "in_port", decimal},
		{"OutPort", "out_port", decimal},
		{label: "SL: 0| 1| 2| 3| 4| 5| 6| 7| 8| 9|10|11|12|13|14|15|"},
	}).cells("VL:", 0, 1, 4).dump()
}

func (look) vlArbitration() dump {
	p := newPage(new(wire.VLArbRecord), "VLArbTableRecord dump:\n", tableColumn).lines([]line{
		{"LID", "lid", decimal},
		{"Port", "port", decimal},
		{"Block", "block", decimal},
	})
	for _, half := range []int{0, 32} {
		p.cells("VL    :", half, 2, 8).cells("Weight:", half+1, 2, 8)
	}
	return p.dump()
}

// pkeyBlock takes the byte order that gives the smaller number, because OpenSM
// sends this one field in its host's order. That is right up to block 255.
func pkeyBlock(dst, record []byte, at span) []byte {
	n := uint16(at.number(record))
	return appendDecimal(dst, uint64(min(n, bits.ReverseBytes16(n))))
}

func (look) pkeys() dump {
	p := newPage(new(wire.PKeyTableRecord), "PKeyTableRecord dump:\n", tableColumn).lines([]line{
		{"LID", "lid", decimal},
		{"Port", "port", decimal},
		{"Block", "block", pkeyBlock},
	}).write("\t\tPKey Table:")
	for i := range 32 {
		if i%8 == 0 {
			p.write("\n\t\t")
		} else {
			p.write(" ")
		}
		p.value(entry(i, 16), hexBytes)
	}
	return p.write("\n\n").dump()
}

func (look) linearFT() dump {
	const blockSize = 64
	p := newPage(new(wire.LinearFTRecord), "LFT Record dump:\n", tableColumn).lines([]line{
		{"LID", "lid", decimal},
		{"Block", "block", decimal},
		{label: "LFT:"},
		{label: "LID\tPort Number"},
	})
	for i := range blockSize {
		lid := func(dst, record []byte, block span) []byte {
			return appendDecimal(dst, block.number(record)*blockSize+uint64(i))
		}
		p.write("\t\t").value(locate(p.record, "block"), lid).write("\t").value(entry(i, 8), decimal).write("\n")
	}
	return p.write("\n").dump()
}

func (look) multicastFT() dump {
	const blockSize = 32
	p := newPage(new(wire.MulticastFTRecord), "MFT Record dump:\n", tableColumn).lines([]line{
		{"LID", "lid", decimal},
		{"Position", "position", decimal},
		{"Block", "block", decimal},
		{label: "MFT:"},
		{label: "MLID\tPort Mask"},
	})
	for i := range blockSize {
		mlid := func(dst, record []byte, block span) []byte {
			return appendHex(dst, firstMLID+block.number(record)*blockSize+uint64(i), 4, lowerDigits)
		}
		p.write("\t\t").value(locate(p.record, "block"), mlid).write("\t").value(entry(i, 16), hexBytes).write("\n")
	}
	return p.write("\n").dump()
}

func (look) guids() dump {
	return newPage(new(wire.GUIDInfoRecord), "GUIDInfo Record dump:\n", tableColumn).lines([]line{
		{"LID", "lid", decimal},
		{"Block", "block", decimal},
	}).list("GUID ", 0, "guids", 8, hexBytes).dump()
}
