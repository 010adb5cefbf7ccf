package ibsimwire

import "github.com/madstack/madstack/mad"

// A Dialect is how a client and a simulator agree, in a [Hello], to go beyond
// ibsim's protocol. C clients send 0, and ibsim echoes what it was sent.
type Dialect uint32

// A client that offers, and is accepted, may send [Claim] and [Release]. It
// times its own requests, so no packet is bounced to it.
const (
	OfferRoutes  Dialect = 0x6d61643f // "mad?"
	AcceptRoutes Dialect = 0x6d616421 // "mad!"
)

const dialectAt = 12 + MaxNodeName + 1

// The control types that [AcceptRoutes] adds. The data of each is [RouteData].
const (
	Claim   Type = 0x6d610001 + iota // asks for the port's requests on a route; refused if it is taken
	Release                          // undoes a Claim
)

// RouteData returns the data of [Claim] and [Release].
func RouteData(r mad.Route) Data {
	d := Data{byte(r.Class), r.Version}
	host.PutUint32(d[4:], uint32(r.OUI))
	host.PutUint64(d[8:], r.Methods[0])
	host.PutUint64(d[16:], r.Methods[1])
	return d
}

// Route reads d as the data of [Claim] or [Release].
func (d Data) Route() mad.Route {
	return mad.Route{
		Class: mad.Class(d[0]), Version: d[1], OUI: mad.OUI(host.Uint32(d[4:])),
		Methods: mad.MethodSet{host.Uint64(d[8:]), host.Uint64(d[16:])},
	}
}
