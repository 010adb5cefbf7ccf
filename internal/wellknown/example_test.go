package wellknown_test

import (
	"fmt"

	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
)

// A GUID starts with its vendor's OUI.
func Example() {
	const guid mad.GUID = 0x0002c903007b78b0
	fmt.Println(guid>>40 == wellknown.MellanoxOUI)
	// Output: true
}
