package sa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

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
	// MaxGroups caps the multicast groups, and so the MLIDs that the switches
	// must hold. One port may create a quarter of them. If the [Subnet] has a method
	// MaxGroups() int, that is the default and an upper bound; otherwise the default is 1,024.
	MaxGroups int
	// MaxRecords caps the services, and separately the subscriptions and the joins
	// by proxy: 65,536 by default. One port may make a quarter of each.
	MaxRecords int
	// GroupsChanged, if set, is called when [Server.Groups] has changed. It must
	// not block or call the server.
	GroupsChanged func()
}

// A Server answers SA requests on a subnet manager's port. The manager supplies
// the [Subnet]; the server keeps the multicast groups, services and
// subscriptions, and sends the Reports. It does not assign alias GUIDs.
//
// Long searches, and those that may wait for a node, run apart from the service's
// workers, so they do not delay path queries. A request that the server cannot
// answer now gets no answer, and its client tries again. The server never says
// BUSY, which Linux takes as final.
type Server struct {
	service      *mad.Service
	config       ServerConfig
	registration *mad.Registration
	view         atomic.Pointer[view]
	backlog      int // the most requests in the background
	background   background
	replays      replayCache

	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup // senders of Reports, and background queues

	mu          sync.Mutex
	self        mad.Port // the issuer of notices
	lastView    *view    // outlasts a Publish of nil, to tell what the next one changes
	groups      groupStore
	services    serviceStore
	subscribers subscriberStore
}

// NewServer starts to serve on service, which it borrows. It is silent until [Server.Publish].
func NewServer(service *mad.Service, config ServerConfig) (*Server, error) {
	config.SMKey, config.MaxAnswerBytes = cmp.Or(config.SMKey, 1), cmp.Or(config.MaxAnswerBytes, 256<<20)
	config.MaxRecords = cmp.Or(config.MaxRecords, 1<<16)
	limits := service.Config().Limits
	config.MaxAnswerBytes = min(config.MaxAnswerBytes, limits.TotalReplyBytes) // or its client would retry in vain
	s := &Server{
		service: service, config: config, backlog: limits.Backlog,
		background: background{turn: make(chan struct{}, 1), queues: map[queueKey][]*request{}},
		replays:    replayCache{byLID: map[mad.LID]*portReplays{}},
		groups:     newGroupStore(config), services: newServiceStore(config), subscribers: newSubscriberStore(config),
	}
	s.lifetime, s.end = context.WithCancel(context.Background())
	route := mad.Route{
		Class: mad.ClassSA, Version: classVersion,
		Methods: mad.Methods(mad.Get, mad.Set, mad.GetTable, mad.GetTraceTable, mad.GetMulti, mad.Delete),
	}
	serve := func(w mad.Responder, r mad.Request) error { return s.serve(&w, &r) } // both are large
	var err error
	if s.registration, err = service.Handle(route, serve); err != nil {
		s.end()
		return nil, fmt.Errorf("serve the SA: %w", err)
	}
	return s, nil
}

// Publish makes subnet the source of all later answers. Subscribers hear of the
// ports that came and went since the last one, and those that went lose their
// memberships and subscriptions. With nil, as for a subnet manager that is no
// longer master, the server is silent again.
func (s *Server) Publish(subnet Subnet) {
	if subnet == nil {
		s.view.Store(nil)
		return
	}
	next := newView(subnet)
	self, err := s.service.Port(s.lifetime)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.self = self
	}
	if switches, ok := subnet.(interface{ MaxGroups() int }); ok {
		most := switches.MaxGroups()
		s.groups.created.limit = min(most, cmp.Or(s.config.MaxGroups, most))
	}
	previous := s.lastView
	s.lastView = next
	s.view.Store(next)
	if previous == nil {
		return
	}
	for port := range previous.missingFrom(next) {
		s.dropSubscriber(port.Node.PortGUID)
		s.dropMemberships(port.Node.PortGUID)
		s.raise(wire.TrapGIDDown, port.gid(), port.sees)
	}
	for port := range next.missingFrom(previous) {
		s.raise(wire.TrapGIDUp, port.gid(), port.sees)
	}
}

// Close stops serving, gives up the Reports not yet answered, and waits for the requests in progress.
func (s *Server) Close() error {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	err := s.registration.Close()
	s.running.Wait()
	return err
}

// A request is one question to the server, with all that its answer depends on.
type request struct {
	asker
	Header  mad.Header
	message []byte
	w       mad.Responder
	limit   int

	background *background // nil on a worker of the service
	queuedAt   time.Time
	hasTurn    bool
}

// data returns the message from where its record starts.
func (r *request) data() []byte { return r.message[dataOffset:] }

// An asker is who sent a request, and the subnet as it then was.
type asker struct {
	*view
	requester *EndPort
	addr      mad.Addr
	mask      wire.Mask
	trusted   bool
}

func (a asker) names(bits wire.Mask) bool { return a.mask&bits == bits }

// The reasons for silence, which the service counts and logs.
var (
	errWrongKey    = errors.New("SA request with a wrong SM_Key")
	errNoSubnet    = errors.New("SA request before the first sweep, or on standby")
	errUnknownPort = errors.New("SA request from a port that the last sweep did not see")
)

func (s *Server) serve(w *mad.Responder, incoming *mad.Request) error {
	message := incoming.Bytes()
	h := classHeader(message)
	r := request{
		Header: incoming.Header, message: message, w: *w, limit: s.config.MaxAnswerBytes,
		asker: asker{addr: incoming.From, mask: h.ComponentMask, trusted: h.SMKey == s.config.SMKey},
	}
	if h.SMKey != 0 && !r.trusted {
		return errWrongKey
	}
	s.replays.noteRestart(r.addr.LID, r.Header.TID)
	err := s.respond(&r)
	if asksNodes := errors.Is(err, errAsksNodes); asksNodes || errors.Is(err, errLongSearch) {
		return s.postpone(&r, asksNodes)
	}
	return err
}

// respond answers from the subnet as it is now. After an error nothing has been sent.
func (s *Server) respond(r *request) error {
	r.view = s.view.Load()
	if r.view == nil {
		return errNoSubnet
	}
	found := r.withLID(r.addr.LID)
	if found == nil {
		return errUnknownPort
	}
	r.requester = &found[0]
	err := s.route(r)
	if status, ok := errors.AsType[mad.Status](err); ok {
		return r.fail(status)
	}
	return err
}

func (s *Server) route(r *request) error {
	switch r.Header.Method {
	case mad.Get, mad.GetTable:
		return s.query(r)
	case mad.Set, mad.Delete:
		return s.change(r)
	case mad.GetMulti:
		return r.multiPaths()
	}
	return mad.StatusUnsupportedMethod
}

func (s *Server) query(r *request) error {
	switch r.Header.Attr {
	case wire.AttrPathRecord:
		return s.paths(r)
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
	case wire.AttrLinearFTRecord:
		return serveMatching[wire.LinearFTRecord](r, nil)
	case wire.AttrMulticastFTRecord:
		return serveMatching[wire.MulticastFTRecord](r, nil)
	case wire.AttrSLToVLRecord:
		return serveFromNodes[wire.SLToVLRecord](r)
	case wire.AttrVLArbRecord:
		return serveFromNodes[wire.VLArbRecord](r)
	case wire.AttrGUIDInfoRecord:
		return serveFromNodes[wire.GUIDInfoRecord](r)
	case wire.AttrPKeyTableRecord:
		if !r.trusted {
			return StatusInvalidRequest
		}
		return serveFromNodes[wire.PKeyTableRecord](r)
	case wire.AttrMCMemberRecord:
		return serveStored(r, s.memberRecords)
	case wire.AttrServiceRecord:
		return serveStored(r, s.serviceRecords)
	case wire.AttrInformInfoRecord:
		return serveStored(r, s.subscriptionRecords)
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
		CapabilityMask: wire.ClassCapHasMask2 | wire.SACapMulticast | wire.SACapMultiPath | wire.SACapPortMaskMatch,
		CapabilityMask2: wire.SACap2MulticastFDBTop | wire.SACap2FullPortInfoRecord | wire.SACap2ExtendedSpeeds |
			wire.SACap2SendOnlyFullMember | wire.SACap2Width2x | wire.SACap2HDR | wire.SACap2NDR,
		RedirectQP: 1, RedirectQKey: wellKnownQKey, TrapQKey: wellKnownQKey,
	})
}

const wellKnownQKey = 0x80010000
