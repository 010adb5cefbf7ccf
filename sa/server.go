package sa

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// ServerConfig sets up a [Server]. A zero field takes its default.
type ServerConfig struct {
	// SMKey makes a request trusted: 1 by default, as in OpenSM. A request with
	// any other key but zero gets no answer, so that keys cannot be guessed quickly.
	SMKey mad.Key
	// MaxAnswerBytes caps one answer: 256 MiB by default. A query for more is
	// refused with [StatusNoResources] before its answer is built.
	MaxAnswerBytes int
}

// A Server answers SA requests on a subnet manager's port.
type Server struct {
	config       ServerConfig
	registration *mad.Registration
	view         atomic.Pointer[view]
}

// NewServer starts to serve on service, which it borrows. It answers BUSY until [Server.Publish].
func NewServer(service *mad.Service, config ServerConfig) (*Server, error) {
	config.SMKey, config.MaxAnswerBytes = cmp.Or(config.SMKey, 1), cmp.Or(config.MaxAnswerBytes, 256<<20)
	s := &Server{config: config}
	route := mad.Route{
		Class: mad.ClassSA, Version: classVersion,
		Methods: mad.Methods(mad.Get, mad.Set, mad.GetTable, mad.GetTraceTable, mad.GetMulti, mad.Delete),
	}
	var err error
	if s.registration, err = service.Handle(route, s.serve); err != nil {
		return nil, fmt.Errorf("serve the SA: %w", err)
	}
	return s, nil
}

// Publish makes subnet the source of all later answers. With nil, as for a
// subnet manager that is no longer master, the server answers BUSY again.
func (s *Server) Publish(subnet Subnet) {
	if subnet == nil {
		s.view.Store(nil)
		return
	}
	s.view.Store(newView(subnet))
}

// Close stops serving, and waits for the requests in progress.
func (s *Server) Close() error { return s.registration.Close() }

// A request is one question to the server, with all that its answer depends on.
type request struct {
	mad.Request
	*view
	w         mad.Responder
	mask      wire.Mask
	trusted   bool
	requester *EndPort
	limit     int
}

var errWrongKey = errors.New("SA request with a wrong SM_Key")

func (s *Server) serve(w mad.Responder, incoming mad.Request) error {
	h := classHeader(incoming.Bytes())
	r := request{
		Request: incoming, view: s.view.Load(), w: w,
		mask: h.ComponentMask, trusted: h.SMKey == s.config.SMKey, limit: s.config.MaxAnswerBytes,
	}
	if h.SMKey != 0 && !r.trusted {
		return errWrongKey
	}
	var err error = mad.StatusBusy // also for a port that the last sweep did not see
	if r.view != nil {
		if found := r.withLID(incoming.From.LID); found != nil {
			r.requester = &found[0]
			err = s.route(&r)
		}
	}
	if errors.Is(err, mad.ErrLimit) {
		err = mad.StatusBusy
	}
	if status, ok := errors.AsType[mad.Status](err); ok {
		return r.fail(status)
	}
	return err
}

func (s *Server) route(r *request) error {
	method := r.Header.Method
	if method != mad.Get && method != mad.GetTable {
		return mad.StatusUnsupportedAttr
	}
	switch r.Header.Attr {
	case wire.AttrPathRecord:
		return r.paths()
	case wire.AttrClassPortInfo:
		return r.classPortInfo()
	case wire.AttrNodeRecord:
		return r.nodes()
	case wire.AttrPortInfoRecord:
		return r.portInfos()
	case wire.AttrLinkRecord:
		return r.links()
	case wire.AttrSMInfoRecord:
		return r.subnetManagers()
	case wire.AttrSwitchInfoRecord:
		return serveMatching[wire.SwitchInfoRecord](r, nil)
	}
	return mad.StatusUnsupportedAttr
}

func (r *request) classPortInfo() error {
	if r.Header.Method != mad.Get {
		return StatusInvalidRequest
	}
	const aboutQuarterSecond wire.TimeCode = 16
	return r.replyRecord(&wire.ClassPortInfo{
		BaseVersion: 1, ClassVersion: classVersion, RespTime: aboutQuarterSecond,
		CapabilityMask: wire.ClassCapHasMask2 | wire.SACapPortMaskMatch,
		CapabilityMask2: wire.SACap2MulticastFDBTop | wire.SACap2FullPortInfoRecord | wire.SACap2ExtendedSpeeds |
			wire.SACap2Width2x | wire.SACap2HDR | wire.SACap2NDR,
		RedirectQP: 1, RedirectQKey: wellKnownQKey, TrapQKey: wellKnownQKey,
	})
}

const wellKnownQKey = 0x80010000
