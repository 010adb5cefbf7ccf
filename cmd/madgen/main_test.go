package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGeneratedCodeIsCurrent(t *testing.T) {
	const wireDir = "../../mad/wire"
	files, err := generate(wireDir, true)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(wireDir, name))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is stale (read error: %v): run go generate ./mad/wire", name, err)
		}
	}
}

func TestBadSchemaIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"A uint8":                     "field A: needs a wire tag",
		"A uint8 <x>":                 `"x" is not a number from 0 to`,
		"A uint8 <0,hx>":              `unknown option "hx"`,
		"A uint8 <0:9>":               "cannot be 9 bits wide",
		"A string <0>":                "type string cannot",
		"A []uint8 <0>":               "type []uint8 cannot be encoded",
		"A uint8 <0,mask=64>":         "not within 0-63",
		"A uint16 <120>":              "A ends past the size",
		"A uint64 <4>":                "too wide to start within a byte",
		"A [2]uint8 <0>; B bool <15>": "B overlaps A",
		"A [2]uint8 <0,mask=0>; B bool <16,mask=1>": "B shares a mask bit",
		"A int <0>":                       "type int cannot be encoded",
		"A uint8 <0:0>":                   `"0" is not a number from 1 to`,
		"A Missing <0>":                   "undefined: Missing",
		"Size uint8 <0>":                  "a generated method has that name",
		"A [2]struct{} <0>":               "needs the width of one",
		"A [0]uint8 <0>":                  "an array needs 1 to",
		"A [1<<40]uint8 <0>":              "an array needs 1 to",
		"A [2]byte <4,hex>":               "too wide to start within a byte",
		"A uint8 <0>; B uint8 <8,name=a>": "two fields are named a",
		"S Selector <0:2>; V uint8 <8>":   "V must directly follow its selector",
	} {
		expectRefusal(t, true, "type Selector uint8\n//wire:attribute id=1 size=16 query=Q\ntype T struct{"+fields+"}", "schema.go:4:", want)
	}
}

func TestErrorsGiveTheLineAtFault(t *testing.T) {
	const marked = "//wire:attribute id=1 size=2\n"
	for _, c := range []struct{ source, place, want string }{
		{marked + "type T struct{\nA uint8 <0>\nB uint8 <1>\n}", "schema.go:5:1", "B overlaps A at bit 1"},
		{marked + "type T struct{ N N <0> }\ntype N struct{\nA uint8\n}", "schema.go:5:1", "field A: needs a wire tag"},
		{marked + "type T struct{ A uint8 <0,mask=1> }", "schema.go:3:16", "only for package wire"},
		{marked + "type T struct{ A int <0> }\n" + marked + "type U struct{ B int <0> }", "schema.go:5:16", "field B"},
		{marked + "\ntype T struct{}", "schema.go:2:1", "directly above"},
		{marked + "type T struct{ A [1]T <0:8> }", "schema.go:2:1", "want a struct"},
		{marked + "type T uint16", "schema.go:2:1", "want a struct"},
		{marked + "type T[V any] struct{}", "schema.go:2:1", "no type parameters"},
		{"//wire:attribute id=1\ntype T struct{}", "schema.go:2:1", "size=BYTES"},
		{"//wire:attribute id=1 size=65536\ntype T struct{}", "schema.go:2:1", "from 1 to 65535"},
		{"//wire:attribute id=1 size=1 class=SA\ntype T struct{}", "schema.go:2:1", "only for package wire"},
		{"type T struct{}", "package p", "no struct with a //wire:attribute"},
	} {
		expectRefusal(t, false, c.source, c.place, c.want)
	}
}

// expectRefusal takes source in which <...> stands for a wire tag.
func expectRefusal(t *testing.T, inWire bool, source, place, want string) {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "schema.go"), "package p\n"+strings.NewReplacer("<<", "<<", "<", "`wire:\"", ">", "\"`").Replace(source))
	_, err := generate(dir, inWire)
	if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, place) {
		t.Errorf("%s: got %v, want %s and %q", source, err, place, want)
	}
}

func TestAUsersFileIsNotOverwritten(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "zcodec.go")
	writeFile(t, path, "package mine\n")
	err := write(dir, map[string][]byte{"zcodec.go": []byte(generatedHeader)})
	if kept, _ := os.ReadFile(path); err == nil || string(kept) != "package mine\n" {
		t.Errorf("got %v, and the file has %q", err, kept)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func Example_snakeCase() {
	fmt.Println(snakeCase("SystemImageGUID"), snakeCase("MTUCap"), snakeCase("PKeyViolations"), snakeCase("GUIDs"))
	// Output: system_image_guid mtu_cap pkey_violations guids
}
