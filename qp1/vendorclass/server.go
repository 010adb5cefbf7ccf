package vendorclass

import (
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Handler serves one method of one attribute. [OnGet] and [OnSet] make them.
type Handler struct {
	method mad.Method
	attr   wire.Attribute // a zero value, which stands for its type
	serve  mad.Handler
}

type operation struct {
	method mad.Method
	attr   mad.AttrID
}

// OnGet serves the Gets of attribute T. The function is given what the client
// sent, and what it leaves there is the answer. Its error is that of a
// [mad.Handler]: a [mad.Status] refuses the request, and any other leaves it
// unanswered. It runs on several goroutines at once.
func OnGet[T any, P wire.Pointer[T]](serve func(r mad.Request, attr *T) error) Handler {
	return on[T, P](mad.Get, serve)
}

// OnSet is [OnGet] for Sets. A client's retry may bring the same Set twice.
func OnSet[T any, P wire.Pointer[T]](serve func(r mad.Request, attr *T) error) Handler {
	return on[T, P](mad.Set, serve)
}

func on[T any, P wire.Pointer[T]](method mad.Method, serve func(mad.Request, *T) error) Handler {
	return Handler{method, P(new(T)), func(w mad.Responder, r mad.Request) error {
		attr := P(new(T))
		data := make([]byte, attr.Size())
		// A Get may leave out the zeros at its end, but half a Set must not take effect.
		if n := copy(data, r.Data()); n < len(data) && method == mad.Set || attr.Decode(data) != nil {
			return mad.StatusInvalidValue
		}
		if err := serve(r, attr); err != nil {
			return err
		}
		attr.Put(data)
		return w.Reply(data)
	}}
}

// Serve claims the class's Get and Set on the service's port, until the result
// or the service is closed. If they have an owner, the error wraps [mad.ErrRouteTaken].
//
// It answers a Get of [wire.ClassPortInfo] unless a handler does, and refuses
// what no handler serves with [mad.StatusUnsupportedAttr].
func Serve(service *mad.Service, class Class, handlers ...Handler) (*mad.Registration, error) {
	if err := class.validate(); err != nil {
		return nil, err
	}
	served := map[operation]mad.Handler{}
	for i, h := range handlers {
		if h.serve == nil {
			return nil, fmt.Errorf("handler %d of class %v is not from OnGet or OnSet", i, class.ID)
		}
		if err := class.checkSize(h.attr); err != nil {
			return nil, err
		}
		op := operation{h.method, h.attr.AttrID()}
		if served[op] != nil {
			return nil, fmt.Errorf("class %v has two handlers for %v of attribute %v (%T)", class.ID, op.method, op.attr, h.attr)
		}
		served[op] = h.serve
	}
	if op := (operation{mad.Get, wire.AttrClassPortInfo}); served[op] == nil {
		served[op] = OnGet(class.portInfo).serve
	}
	route := mad.Route{Class: class.ID, Version: class.Version, OUI: class.OUI, Methods: mad.Methods(mad.Get, mad.Set)}
	return service.Handle(route, func(w mad.Responder, r mad.Request) error {
		if serve := served[operation{r.Header.Method, r.Header.Attr}]; serve != nil {
			return serve(w, r)
		}
		return mad.StatusUnsupportedAttr
	})
}

func (c Class) portInfo(_ mad.Request, info *wire.ClassPortInfo) error {
	const aboutOneSecond = 18 // 4.096 µs times 2 to this power
	*info = wire.ClassPortInfo{BaseVersion: 1, ClassVersion: c.Version, RespTime: aboutOneSecond}
	return nil
}
