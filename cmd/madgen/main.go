// Madgen writes the codecs of management attributes from tagged structs.
//
// Add it to a module, and run it with go generate:
//
//	go get -tool github.com/madstack/madstack/cmd/madgen
//
//	//go:generate go tool madgen
//
// It reads the package in the current directory and writes zcodec.go, which
// makes a pointer to each marked struct a wire.Attribute. A directive in the
// struct's doc comment marks it, and gives its size in bytes, up to 65,535:
//
//	//wire:attribute id=0x0010 size=8
//
// A struct marked "//wire:layout size=8" gets the same methods less AttrID.
//
// Each field has a tag, `wire:"OFFSET[:WIDTH][,OPTION]..."`, in bits from the
// top of the struct's first byte. Numbers are big-endian. A field is a bool, an
// integer of a fixed size, a tagged struct, or an array of these. The width
// defaults to that of the Go type. For an array it is that of one element, and
// an array of structs must state it. The options are:
//
//	name=S    the name in the field table, where snake_case gets it wrong;
//	          on a nested struct, a prefix for the names of its fields
//	hex       print in hexadecimal; a byte array is then one value, not a list
//	secret    a key; every mad.Key is one already
//
// # Within package wire
//
// The standard attributes also get descriptors and SA queries, from options
// that no other package may use:
//
//	//wire:attribute [class=SA] id=0x0035 size=64 [query=Path]
//
// The class is a mad.Class constant less its prefix; an attribute that the
// classes share has none. A query names the variable that holds an SA record's
// components. A field may have:
//
//	mask=N    the component-mask bit, or mask=N-M for several. The elements of an
//	          array take one bit each. The bits of a nested struct count from N.
//	alias=N   a second offset from which a boolean is read
//
// A type T prints by name if the package has a variable tNames, or tFlags for a
// set of bits. A Selector field governs the field that follows it.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const (
	madPath  = "github.com/madstack/madstack/mad"
	wirePath = madPath + "/wire"
	// namesFile gives package mad, which cannot import wire, the names for its leak report.
	namesFile = "../zattrnames.go"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 {
		log.Print("madgen takes no arguments: it reads the package in the current directory.\n" +
			"For its tags, run: go doc github.com/madstack/madstack/cmd/madgen")
		os.Exit(2)
	}
	path, err := goList(".", "{{.ImportPath}}")
	if err != nil {
		log.Fatal(err)
	}
	files, err := generate(".", path == wirePath)
	if err != nil {
		log.Fatal(err)
	}
	if err := write(".", files); err != nil {
		log.Fatal(err)
	}
}

// generate returns the generated files of the package in dir, by name.
func generate(dir string, inWire bool) (map[string][]byte, error) {
	src, err := readSource(dir, inWire)
	if err != nil {
		return nil, err
	}
	layouts, err := src.layouts()
	if err != nil {
		return nil, err
	}
	if len(layouts) == 0 {
		return nil, fmt.Errorf("package %s has no struct with a //wire:attribute line in its doc comment", src.pkg.Name())
	}
	emitters := map[string][]emitter{"zcodec.go": {emitCodecs, emitFields, emitHelpers}}
	if inWire {
		emitters = map[string][]emitter{
			"zcodec.go": {emitIDs, emitCodecs}, "zfields.go": {emitDescriptors, emitFields}, "zquery.go": {emitQueries},
			namesFile: {emitNames},
		}
	}
	files := make(map[string][]byte)
	for name, parts := range emitters {
		p := printer{inWire: inWire}
		for _, emit := range parts {
			emit(&p, layouts)
		}
		pkg := src.pkg.Name()
		if name == namesFile {
			pkg = "mad"
		}
		if files[name], err = p.file(pkg, src.imports); err != nil {
			return nil, fmt.Errorf("format %s: %w", name, err)
		}
	}
	return files, nil
}

// write replaces only files that madgen wrote.
func write(dir string, files map[string][]byte) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		old, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if len(old) > 0 && !isOurs(old) {
			return fmt.Errorf("%s was not written by madgen: rename it", path)
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// isOurs looks past the first line, where a project may put its licence.
func isOurs(file []byte) bool { return bytes.Contains(file, []byte(generatedHeader)) }
