package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// FuzzText gives what a person might type to each parser, and to each field of the attribute that kind selects.
func FuzzText(f *testing.F) {
	all := wire.All()
	for _, text := range []string{
		"", "3", "0x1f", "true", "0002:c903:0000:0a01", "0x0002c90300000a01", "S-0002c90300000100", "fe80::2:c903:0:1",
		"4x NDR", "100Gb/s", "1x|4x", "2048", "0,1,17", "Active", " NODE00001 ",
	} {
		for kind := range all {
			f.Add(uint16(kind), text)
		}
	}
	topology, err := fabric.FatTree(4, 1)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, kind uint16, text string) {
		checkParser(t, mad.ParseGUID, text)
		checkParser(t, mad.ParseGID, text)
		checkParser(t, wire.ParseLinkRate, text)
		checkParser(t, qp0.ParsePath, text)
		checkName(t, topology, text)
		attribute := all[int(kind)%len(all)].New()
		for _, field := range attribute.Fields() {
			checkFieldText(t, field, numbered(attribute.Size()), text)
		}
	})
}

type printable interface {
	comparable
	fmt.Stringer
}

func checkParser[T printable](t *testing.T, parse func(string) (T, error), text string) {
	value, err := parse(text)
	if err != nil {
		checkInert(t, err)
	} else if again, err := parse(value.String()); err != nil || again != value {
		t.Fatalf("%q is the %T %v, which came back as %v and %v", text, value, value, again, err)
	}
}

// checkInert wants no input to reach a terminal as a control character.
func checkInert(t *testing.T, err error) {
	if strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' || r == 0x7f }) {
		t.Fatalf("control character in the error %q", err)
	}
}

func checkName(t *testing.T, topology *fabric.Topology, text string) {
	name := fabric.ParseName(text)
	if again := fabric.ParseName(name.Text); again != name {
		t.Fatalf("%+v came back as %+v", name, again)
	}
	if name.GUID != 0 && fabric.ParseName(name.GUID.String()).GUID != name.GUID ||
		!name.GID.IsZero() && fabric.ParseName(name.GID.String()).GID != name.GID {
		t.Fatalf("the address in %+v does not name itself", name)
	}
	port, err := topology.Find(text)
	if _, ambiguous := errors.AsType[*fabric.AmbiguousError](err); port == nil && !ambiguous && !errors.Is(err, fabric.ErrNotFound) {
		t.Fatalf("%q gave no port and %v", text, err)
	}
}

func checkFieldText(t *testing.T, field wire.Field, before []byte, text string) {
	after := slices.Clone(before)
	if err := field.Parse(after, text); err != nil {
		if checkInert(t, err); !bytes.Equal(before, after) {
			t.Fatalf("%s changed despite %v", field.Name, err)
		}
		return
	}
	printed := string(field.AppendText(nil, after))
	if must(t, field.Parse(before, printed)); !bytes.Equal(before, after) {
		t.Fatalf("%s: %q prints as %q, which is another value", field.Name, text, printed)
	}
}
