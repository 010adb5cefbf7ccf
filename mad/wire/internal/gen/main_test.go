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
	files, err := generate("../..")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("../..", name))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is stale (read error: %v): run go generate ./mad/wire", name, err)
		}
	}
}

func TestBadSchemaIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"A uint8":                     "field A: needs a wire tag",
		"A uint8 <x>":                 `"x" is not a 16-bit number`,
		"A uint8 <0,hx>":              `unknown option "hx"`,
		"A uint8 <0:9>":               "cannot be 9 bits wide",
		"A string <0>":                "type string cannot",
		"A []uint8 <0>":               "literal length",
		"A uint8 <0,mask=64>":         "not within 0-63",
		"A uint16 <120>":              "A ends past the size",
		"A uint64 <4>":                "too wide to start within a byte",
		"A [2]uint8 <0>; B bool <15>": "B overlaps A",
		"A [2]uint8 <0,mask=0>; B bool <16,mask=1>": "B shares a mask bit",
		"A uint8 <0>; B uint8 <8,name=a>":           "two fields are named a",
		"S Selector <0:2>; V uint8 <8>":             "V must directly follow its selector",
	} {
		dir := t.TempDir()
		tagged := strings.NewReplacer("<", "`wire:\"", ">", "\"`").Replace(fields)
		schema := "package wire\ntype Selector uint8\n//wire:attribute id=1 size=16 query=Q\ntype T struct{" + tagged + "}\n"
		if err := os.WriteFile(filepath.Join(dir, "schema.go"), []byte(schema), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := generate(dir)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "schema.go:4") {
			t.Errorf("%s: got %v, want the line and %q", fields, err, want)
		}
	}
}

func Example_snakeCase() {
	fmt.Println(snakeCase("SystemImageGUID"), snakeCase("MTUCap"), snakeCase("PKeyViolations"), snakeCase("GUIDs"))
	// Output: system_image_guid mtu_cap pkey_violations guids
}
