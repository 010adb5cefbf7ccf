package wire_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/madstack/madstack/mad/wire"
)

// Changing one field must fail a query just when the mask names that field.
func TestMatchesAgreesWithFieldTables(t *testing.T) {
	for _, d := range wire.All() {
		matches := reflect.ValueOf(d.New()).MethodByName("Matches")
		if !matches.IsValid() {
			continue
		}
		for _, f := range elements(d.New().Fields()) {
			b := make([]byte, d.Size)
			b[f.Offset/8] = 0x80 >> (f.Offset % 8)
			want := reflect.ValueOf(decode(t, d, b))
			for bit := range 64 {
				mask := wire.Mask(1) << bit
				isSelector := slices.Contains([]string{"mtu_selector", "rate_selector", "lifetime_selector"}, f.Name)
				got := matches.Call([]reflect.Value{want, reflect.ValueOf(mask)})[0].Bool()
				if got != (f.Mask&mask == 0 || isSelector) {
					t.Errorf("%s with another %s, under bit %d: Matches is %v", d.Name, f.Name, bit, got)
				}
			}
		}
	}
}

func TestSelectors(t *testing.T) {
	path := wire.PathRecord{MTU: wire.MTU2048, Rate: wire.Rate100G, Lifetime: 18}
	p := wire.Path
	for want, conds := range map[bool][]wire.Cond[wire.PathRecord]{
		true: {
			{}, p.MTU.Is(wire.MTU2048), p.MTU.Above(wire.MTU1024), p.MTU.Below(wire.MTU4096), p.MTU.Best(),
			p.Rate.Above(wire.Rate50G), p.Rate.Below(wire.Rate120G), p.Lifetime.Below(19),
		},
		false: {
			p.MTU.Is(wire.MTU4096), p.MTU.Above(wire.MTU2048), p.MTU.Below(wire.MTU2048),
			p.Rate.Below(wire.Rate50G), p.Rate.Above(wire.Rate120G), p.Lifetime.Above(18),
		},
	} {
		for _, cond := range conds {
			if q := wire.Where(cond); path.Matches(&q.Record, q.Mask) != want {
				t.Errorf("%+v: want %v", q, want)
			}
		}
	}
	if !path.Matches(&wire.PathRecord{MTUSelector: wire.SelectorBest}, p.MTU.Mask()|p.MTU.SelectorMask()) {
		t.Error("best did not admit a value")
	}
	if path.Matches(&wire.PathRecord{MTUSelector: wire.SelectorGreater, MTU: wire.MTU256}, p.MTU.Mask()) {
		t.Error("a selector outside the mask was obeyed")
	}
}

func TestDescriptionMatchesUpToItsNUL(t *testing.T) {
	node, q := wire.NodeRecord{Description: wire.TextOf("a\x00old")}, wire.Where(wire.Node.Description.Is(wire.TextOf("a")))
	if !node.Matches(&q.Record, q.Mask) {
		t.Error("bytes after the NUL were compared")
	}
}

func TestWhere(t *testing.T) {
	got := wire.Where(wire.Path.SLID.Is(9), wire.Path.ServiceID.Is(5), wire.Path.Rate.Is(wire.Rate40G), wire.Path.MTU.Best(), wire.Path.SLID.Is(1))
	want := wire.Query[wire.PathRecord]{Mask: 0x0d0023, Record: wire.PathRecord{
		SLID: 1, ServiceID: 5, RateSelector: wire.SelectorExactly, Rate: wire.Rate40G, MTUSelector: wire.SelectorBest,
	}}
	if got != want {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if q := wire.Where(wire.Service.Data16[1].Is(7), wire.Service.Data16[2].Is(8)); q.Mask != 3<<24 || q.Record.Data16 != [8]uint16{0, 7, 8} {
		t.Errorf("got %+v", q)
	}
}

func TestConstrainEqualsIs(t *testing.T) {
	want, b := wire.Where(wire.Member.MTU.Is(wire.MTU4096)), make([]byte, 52)
	mask, err := field(&want.Record, "mtu").Constrain(b, "4096")
	if err != nil || mask != want.Mask || !bytes.Equal(b, encode(&want.Record)) {
		t.Errorf("got %x, mask %#x, %v; want %+v", b, mask, err, want)
	}
}

func BenchmarkWhere(b *testing.B) {
	for b.Loop() {
		wire.Where(wire.Path.SLID.Is(1), wire.Path.DLID.Is(2))
	}
}
