// Package sm is a small subnet manager. It sweeps a subnet by directed route,
// gives its ports LIDs, programs balanced shortest routes, activates the links
// and serves the SA.
//
// It configures the subnet once, and takes no notice of other managers.
// Shortest routes can form credit loops in a fabric that is not a fat tree.
// It has run on simulators only, never on real hardware.
package sm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// Config sets up a [Manager]. A zero field takes its default.
type Config struct {
	// Window is how many SMPs are in flight at once: [qp0.DefaultWindow] by
	// default, which is gentle on real switches.
	Window int
	// Prefix is the subnet's GID prefix: [mad.DefaultGIDPrefix] by default.
	Prefix mad.GIDPrefix
	// SA sets up the subnet administrator.
	SA sa.ServerConfig
	// Logger is warned of each part of the subnet that is left out. By default nothing is logged.
	Logger *slog.Logger
}

// A Manager is the master subnet manager of one subnet.
type Manager struct {
	config Config
	client *qp0.Client
	server *sa.Server

	guid     mad.GUID
	master   atomic.Bool
	activity atomic.Uint32

	held      []io.Closer
	closeOnce sync.Once
	closeErr  error
}

// Start brings up the subnet of service's port, and returns once the SA
// answers. Nodes that are silent, or refuse their settings, are logged and left
// out. The context bounds the bring-up only. The manager borrows service:
// close the manager first.
func Start(ctx context.Context, service *mad.Service, config Config) (*Manager, error) {
	config.Prefix = cmp.Or(config.Prefix, mad.DefaultGIDPrefix)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Window <= 0 {
		config.Window = qp0.DefaultWindow
	}
	m := &Manager{config: config, client: qp0.NewClient(service, qp0.Config{})}
	err := m.claimPort(ctx, service)
	if err == nil {
		err = m.bringUp(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the subnet manager: %w", err), m.Close())
	}
	return m, nil
}

// claimPort sets IsSM last, so that whoever sees it gets an answer.
func (m *Manager) claimPort(ctx context.Context, service *mad.Service) error {
	port, err := service.Port(ctx)
	if err != nil {
		return err
	}
	m.guid = port.GID.GUID()
	for _, class := range []mad.Class{mad.ClassSubnLID, mad.ClassSubnDirected} {
		registration, err := service.Handle(mad.Route{Class: class, Version: 1, Methods: mad.Methods(mad.Get)}, m.serveSMInfo)
		if err != nil {
			return err
		}
		m.held = append(m.held, registration)
	}
	if m.server, err = sa.NewServer(service, m.config.SA); err != nil {
		return err
	}
	m.held = append(m.held, m.server)
	isSM, err := service.AdvertiseSM()
	if err != nil {
		return err
	}
	m.held = append(m.held, isSM)
	return nil
}

// Close stops answering and clears IsSM. The subnet keeps its LIDs and routes.
// Later calls return the same result.
func (m *Manager) Close() error {
	m.closeOnce.Do(func() {
		for _, held := range slices.Backward(m.held) {
			m.closeErr = errors.Join(m.closeErr, held.Close())
		}
	})
	return m.closeErr
}

func (m *Manager) serveSMInfo(w mad.Responder, r mad.Request) error {
	if r.Header.Attr != wire.AttrSMInfo {
		return mad.StatusUnsupportedAttr
	}
	m.activity.Add(1) // a standby takes over from a master whose count stands still
	return wire.Reply(w, m.info())
}

func (m *Manager) info() wire.SMInfo {
	info := wire.SMInfo{GUID: m.guid, ActivityCount: m.activity.Load(), State: wire.SMDiscovering}
	if m.master.Load() {
		info.State = wire.SMMaster
	}
	return info
}
