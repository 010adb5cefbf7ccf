// Package sample has the attributes of vendorclass's tests and example.
package sample

//go:generate go run ../../../../cmd/madgen

// Fan fits in one MAD.
//
//wire:attribute id=0x0010 size=4
type Fan struct {
	Number uint8  `wire:"0"`
	RPM    uint16 `wire:"16"`
}

// Log takes five.
//
//wire:attribute id=0x0011 size=1001
type Log struct {
	Text [1000]byte `wire:"0,hex"`
	Page uint8      `wire:"8000"`
}
