// Package fans is a user's module, which the test of madgen copies and builds.
package fans

import (
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/vendorclass"
)

//go:generate go tool madgen

//wire:attribute id=0x0010 size=4
type Fan struct {
	RPM     uint16 `wire:"0"`
	Celsius int8   `wire:"16"`
	Failed  bool   `wire:"24"`
}

var class = vendorclass.Class{ID: 0x30, Version: 1, OUI: 0x123456}

func serve(service *mad.Service, fans []Fan) (*mad.Registration, error) {
	return vendorclass.Serve(service, class, vendorclass.OnGet(func(r mad.Request, fan *Fan) error {
		if r.Header.Modifier >= uint32(len(fans)) {
			return mad.StatusInvalidValue
		}
		*fan = fans[r.Header.Modifier]
		return nil
	}))
}
