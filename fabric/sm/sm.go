// Package sm is a subnet manager. One loop reads the subnet by directed route, gives
// its ports LIDs, routes it, audits the routes, writes what differs and updates the SA.
// It sweeps again after a trap or [Config.SweepInterval], and routes multicast groups
// as ports join them. It stands by while another manager is master, and takes over
// when that one stops answering.
//
// A [Config] can replace its routing engine and its policies for LIDs and partitions.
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
	"time"

	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

const (
	// MaxPriority is the highest [Config.Priority].
	MaxPriority = 15
	// DefaultSweepInterval is the default [Config.SweepInterval].
	DefaultSweepInterval = 30 * time.Second
	// DefaultSMKey is the default [Config.SMKey], and OpenSM's.
	DefaultSMKey mad.Key = 1
	// DefaultTakeoverAfter is the default [Config.TakeoverAfter].
	DefaultTakeoverAfter = 40 * time.Second
)

// Config sets up a [Manager]. A zero field takes its default.
type Config struct {
	// Window is the most that the window of SMPs grows to: the service's Window
	// by default. See [qp0.Pipeline].
	Window int
	// Prefix is the subnet's GID prefix. By default the subnet keeps the one
	// that most of its ports have, and a new subnet gets [mad.DefaultGIDPrefix].
	Prefix mad.GIDPrefix
	// Routing computes the forwarding tables: [routing.Auto] by default. Tables are
	// written only if every LID is reached, and traffic between hosts has no credit loop.
	Routing routing.Engine
	// LIDs remembers LIDs from one run to the next. By default only the ports do.
	LIDs LIDPolicy
	// Partitions gives the P_Keys and the lasting multicast groups. By default
	// ports keep the P_Keys that they have, and each partition gets its [BroadcastGroup].
	Partitions PartitionPolicy
	// MKey is sent with every SMP and, unless it is zero, given to every port.
	MKey mad.Key
	// Priority decides which manager is master: the highest, and then the
	// lowest GUID. A master hands over to one that outranks it.
	Priority uint8
	// SMKey is the SM_Key that the subnet's managers share: [DefaultSMKey] by default.
	// Beside a master with another key the manager stands by, whatever its priority.
	SMKey mad.Key
	// TakeoverAfter is how long a standby waits for a master that does not
	// answer: [DefaultTakeoverAfter] by default.
	TakeoverAfter time.Duration
	// SweepInterval is the longest pause between sweeps, in case a trap is lost:
	// [DefaultSweepInterval] by default. If it is negative only traps cause a sweep.
	SweepInterval time.Duration
	// SA sets up the subnet administrator.
	SA sa.ServerConfig
	// Logger is told of changes, and warned of each part of the subnet that is left out.
	// By default nothing is logged.
	Logger *slog.Logger
	// OnEvent, if set, is called with one event at a time, also before Start returns. The
	// manager waits for it, so it must not call Sweep, Reconfigure or Close.
	OnEvent func(Event)
}

// A Manager is a subnet manager, master or standby.
type Manager struct {
	config Config
	client *qp0.Client
	server *sa.Server

	election election

	inbox         inbox
	groupsChanged signal
	current       atomic.Pointer[subnet] // as published

	// These belong to the goroutine that sweeps.
	settings  settings
	memory    memory
	heldTraps []wire.Notice // those of a sweep that ended before it could update the SA
	announced wire.SMState  // by the last StateChanged
	unsettled bool          // the next sweep should come soon
	stale     bool          // the hardware has been written since current was

	life    context.Context // ends with Close
	stop    context.CancelFunc
	running sync.WaitGroup

	held      []io.Closer
	closeOnce sync.Once
	closeErr  error
}

// Start brings up the subnet of service's port, and returns once the SA
// answers; or, if another manager leads, as a standby that has changed nothing.
// Nodes that are silent, or refuse their settings, are logged and left out. The
// context bounds the bring-up only. The manager borrows service: close the
// manager first.
func Start(ctx context.Context, service *mad.Service, config Config) (*Manager, error) {
	if config.Priority > MaxPriority {
		return nil, fmt.Errorf("start the subnet manager: its priority is %d, want 0 to %d", config.Priority, MaxPriority)
	}
	if config.TakeoverAfter < 0 {
		return nil, fmt.Errorf("start the subnet manager: its wait before a takeover is %v, want a positive time", config.TakeoverAfter)
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	m := &Manager{
		config: config, settings: settingsOf(config), client: qp0.NewClient(service, qp0.Config{MKey: config.MKey}),
		announced: wire.SMDiscovering,
		inbox:     inbox{filled: make(signal, 1)}, groupsChanged: make(signal, 1),
	}
	m.life, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	err := m.claimPort(ctx, service)
	if err == nil {
		err = m.sweep(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the subnet manager: %w", err), m.Close())
	}
	m.running.Go(func() { m.run(m.life) })
	m.running.Go(func() {
		select {
		case <-service.Done():
			m.stop()
		case <-m.life.Done():
		}
	})
	return m, nil
}

// State returns the manager's role. It is [wire.SMDiscovering] between standby
// and master, and [wire.SMNotActive] after a master has disabled it.
func (m *Manager) State() wire.SMState { return m.election.info().State }

// claimPort sets IsSM last, so that whoever sees it gets an answer.
func (m *Manager) claimPort(ctx context.Context, service *mad.Service) error {
	port, err := service.Port(ctx)
	if err != nil {
		return err
	}
	m.election.init(service, port.GID.GUID(), m.config, m.requestSweep)
	m.running.Go(func() { m.election.keepTime(m.life) })
	m.running.Go(func() { m.election.send(m.life) })
	for _, class := range []mad.Class{mad.ClassSubnLID, mad.ClassSubnDirected} {
		registration, err := service.Handle(mad.Route{Class: class, Version: 1, Methods: mad.Methods(mad.Get, mad.Set)}, m.election.serveSMInfo)
		if err != nil {
			return err
		}
		m.held = append(m.held, registration)
	}
	saConfig := m.config.SA
	saConfig.GroupsChanged = func() {
		m.groupsChanged.raise()
		if also := m.config.SA.GroupsChanged; also != nil {
			also()
		}
	}
	if m.server, err = sa.NewServer(service, saConfig); err != nil {
		return err
	}
	m.held = append(m.held, m.server)
	traps, err := m.client.HandleTraps(m.receiveTrap)
	if err != nil {
		return err
	}
	m.held = append(m.held, traps)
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
		m.stop()
		m.running.Wait()
		for _, held := range slices.Backward(m.held) {
			m.closeErr = errors.Join(m.closeErr, held.Close())
		}
	})
	return m.closeErr
}
