package cli

import "github.com/madstack/madstack/mad/wire"

// RateOrBlank spells a rate, and leaves an unknown one blank.
func RateOrBlank(rate wire.LinkRate) string {
	if rate == (wire.LinkRate{}) {
		return ""
	}
	return rate.String()
}
