package capture

import "github.com/madstack/madstack/mad"

// Capabilities are those of the link beneath, since recording loses nothing.
func (t *tap) Capabilities() mad.Capabilities { return mad.CapabilitiesOf(t.Transport) }
