// Package wire encodes and decodes management attributes.
//
// Each attribute is a comparable struct with no pointers. Its codec, its SA
// matching, its typed conditions (such as [Path]) and its table of [Field]
// values are all generated from the struct's tags, and none of them allocates.
// The command madgen does the same for the attributes of another package.
package wire

//go:generate go run ../../cmd/madgen

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
)

// An Attribute is the payload of a MAD. A pointer to each attribute struct is one.
type Attribute interface {
	// AttrID returns the attribute's identifier within its class.
	AttrID() mad.AttrID
	// Size returns the length of the encoding in bytes, without padding.
	Size() int
	// Put writes Size bytes to b, and panics if b is shorter. Reserved bits are
	// written as zero, and a value too wide for its field loses its high bits.
	Put(b []byte)
	// Decode reads the first Size bytes of b and ignores the rest. If there
	// are fewer it changes nothing, and its error wraps [mad.ErrMalformed].
	Decode(b []byte) error
	// Fields describes the encoding, in wire order. The slice is shared: do not change it.
	Fields() []Field
}

// Pointer constrains generic code that holds attributes of type T by value.
type Pointer[T any] interface {
	*T
	Attribute
}

// Record is [Pointer] for the attributes that the SA keeps tables of.
type Record[T any] interface {
	Pointer[T]
	// Matches reports whether the record equals want in the fields that mask
	// names. An MTU, rate or lifetime is instead compared as its [Selector] in
	// want says, or exactly if mask leaves the selector out. A selector
	// without its value is ignored.
	Matches(want *T, mask Mask) bool
}

// Stride returns the distance between records of the given size in an SA table.
func Stride(size int) int { return (size + 7) &^ 7 }

// A Descriptor stands for one type of attribute.
type Descriptor struct {
	Name  string    // of the Go type
	Class mad.Class // zero if the classes share the attribute
	ID    mad.AttrID
	Size  int
	New   func() Attribute
}

// All returns every attribute of this package, grouped by class.
func All() []Descriptor { return slices.Clone(descriptors) }

// Lookup returns the attribute that id stands for in a MAD of the given class.
func Lookup(class mad.Class, id mad.AttrID) (Descriptor, bool) {
	if class == mad.ClassSubnDirected {
		class = mad.ClassSubnLID
	}
	// Notice is the only shared attribute that subnet management has.
	maybeShared := class != mad.ClassSubnLID || id == AttrNotice
	for _, d := range descriptors {
		if d.ID == id && (d.Class == class || d.Class == 0 && maybeShared) {
			return d, true
		}
	}
	return Descriptor{}, false
}

func errShort(name string, got, want int) error {
	return fmt.Errorf("%w: %s takes %d bytes, got %d", mad.ErrMalformed, name, want, got)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
