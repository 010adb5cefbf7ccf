// Package vendorclass makes typed calls and handlers for a management class of
// your own. There are no bytes to pack and no buffers to release.
//
// An attribute is a tagged struct, whose codec the command madgen writes. In the
// classes 0x30 to 0x4f it may be longer than one MAD, and then goes by RMPP.
package vendorclass

import (
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Class says which vendor class a client and a server share.
type Class struct {
	// ID is 0x30 to 0x4f, with an OUI and RMPP, or 0x09 to 0x0f, with neither.
	ID mad.Class
	// Version is the class version, and is usually 1.
	Version uint8
	OUI     mad.OUI
}

// ouiOffset is where the classes that have an OUI keep it.
const ouiOffset = 37

func (c Class) validate() error {
	switch {
	case !c.ID.HasOUI() && (c.ID < 0x09 || c.ID > 0x0f):
		return fmt.Errorf("class %v is no vendor class: want 0x09 to 0x0f, or 0x30 to 0x4f", c.ID)
	case c.ID.HasOUI() && (c.OUI == 0 || c.OUI > 0xffffff):
		return fmt.Errorf("vendor class %v needs a 24-bit OUI", c.ID)
	case !c.ID.HasOUI() && c.OUI != 0:
		return fmt.Errorf("vendor class %v has no OUI: only 0x30 to 0x4f do", c.ID)
	case c.Version == 0:
		return fmt.Errorf("vendor class %v needs a Version, which is usually 1", c.ID)
	}
	return nil
}

// checkSize refuses an attribute that the class cannot carry.
func (c Class) checkSize(attr wire.Attribute) error {
	if room := mad.Size - c.ID.DataOffset(); attr.Size() > room && !c.ID.HasRMPP() {
		return fmt.Errorf("%T takes %d bytes, and class %v carries %d: only 0x30 to 0x4f have RMPP", attr, attr.Size(), c.ID, room)
	}
	return nil
}
