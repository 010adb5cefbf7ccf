package registers

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
)

// Why a snapshot has no reading. Data that is too short gives [mad.ErrMalformed] instead.
var (
	ErrNotRead     = errors.New("not read")
	ErrUnsupported = errors.New("not supported")
)

// NodeQueries returns what can be asked of n now and is not yet in its Registers.
// Answers lead to more: first the firmware, then temperature and fans, then each fan's speed.
//
// Other vendors' devices are asked nothing. The class has no OUI, so it may mean anything to them.
func NodeQueries(n *snapshot.Node) []Query {
	if n.Info.VendorID != wellknown.MellanoxOUI {
		return nil
	}
	queries := []Query{QueryFirmware}
	if hasRegisters(n) {
		queries = append(queries, QueryTemperature)
		if n.IsSwitch() {
			queries = append(queries, QueryFans)
		}
	}
	if fitted, _ := tachometers(n); len(fitted) > 0 {
		queries = append(queries, QueryFanFaults)
		for _, tachometer := range fitted {
			queries = append(queries, QueryFanSpeed(tachometer))
		}
	}
	return unread(queries, n.Registers)
}

// PortQueries returns what can be asked about p and is not yet in its Registers.
// That is nothing until its node's firmware has said that it serves registers.
func PortQueries(p *snapshot.Port) []Query {
	if p.Number == 0 || !hasRegisters(p.Node) {
		return nil
	}
	return unread([]Query{QueryModule, QueryBER, QueryLinkDown}, p.Registers)
}

func hasRegisters(n *snapshot.Node) bool {
	firmware, err := FirmwareOf(n)
	return err == nil && firmware.HasRegisters
}

func unread(queries []Query, stored []snapshot.Register) []Query {
	return slices.DeleteFunc(queries, func(q Query) bool { return slices.ContainsFunc(stored, q.Is) })
}

// Is reports whether r is the answer to q.
func (q Query) Is(r snapshot.Register) bool { return r.ID == q.ID && r.Index == q.Index }

// find returns the data of a reading in stored, the registers of n or of one of its ports.
func (q Query) find(n *snapshot.Node, stored []snapshot.Register) ([]byte, error) {
	i := slices.IndexFunc(stored, q.Is)
	switch _, size := q.span(); {
	case i < 0:
		return nil, q.whyAbsent(n)
	case stored[i].Data == nil:
		return nil, ErrUnsupported
	case len(stored[i].Data) < size:
		return nil, fmt.Errorf("%w: %v has %d bytes, not %d", mad.ErrMalformed, q, len(stored[i].Data), size)
	}
	return stored[i].Data, nil
}

// findAt is find for a port. One with no cage was never to be asked.
func (q Query) findAt(p *snapshot.Port) ([]byte, error) {
	if !HasCage(p) {
		return nil, ErrUnsupported
	}
	return q.find(p.Node, p.Registers)
}

// whyAbsent tells a query that n is known to lack from one that has had no answer.
func (q Query) whyAbsent(n *snapshot.Node) error {
	if vendor := n.Info.VendorID; vendor != wellknown.MellanoxOUI && vendor != 0 { // a topology file may name no vendor
		return ErrUnsupported
	}
	if q == QueryFirmware {
		return ErrNotRead
	}
	firmware, err := FirmwareOf(n)
	switch {
	case err != nil:
		return err
	case !firmware.HasRegisters, q == QueryFans && !n.IsSwitch():
		return ErrUnsupported
	}
	return ErrNotRead
}

// text returns a field of characters without its padding.
func text(field []byte) string {
	field, _, _ = bytes.Cut(bytes.TrimLeft(field, "\x00"), []byte{0})
	return strings.Trim(string(field), " ")
}
