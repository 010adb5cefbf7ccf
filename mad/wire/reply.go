package wire

import "github.com/madstack/madstack/mad"

// Reply answers a request with one attribute.
func Reply[T any, P Pointer[T]](w mad.Responder, attribute T) error {
	var data [mad.Size]byte
	encoded := P(&attribute)
	encoded.Put(data[:])
	return w.Reply(data[:encoded.Size()])
}
