package sim

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// maxStandIns bounds the services that a file can start. Real subnets have two or three managers.
const maxStandIns = 256

// standIns answer for the subnet managers of a snapshot.
type standIns struct {
	subnet *savedSubnet
	held   []io.Closer // in the order of opening
}

func (f *Fabric) startStandIns(s *snapshot.Snapshot) error {
	all := &standIns{subnet: newSavedSubnet(s)}
	f.stopSM = sync.OnceValue(all.close)
	if len(all.subnet.managers) > maxStandIns {
		return fmt.Errorf("simulate a snapshot: it has %d subnet managers, and the limit is %d", len(all.subnet.managers), maxStandIns)
	}
	for saved, info := range all.subnet.managers {
		f.mu.Lock()
		p := f.twin(saved)
		p.info.CapabilityMask |= wire.CapIsSM // with no trap, as nothing has changed
		device := f.deviceOf(p)
		f.mu.Unlock()
		if info == nil {
			continue // it was silent
		}
		if err := all.start(mad.NewService(device.Open(), mad.Config{}), *info); err != nil {
			return fmt.Errorf("simulate the subnet manager on %v: %w", saved, err)
		}
	}
	return nil
}

// start owns service.
func (all *standIns) start(service *mad.Service, info wire.SMInfo) error {
	all.held = append(all.held, service)
	var polls atomic.Uint32 // a standby takes over from a master whose count stands still
	serveSMInfo := func(w mad.Responder, r mad.Request) error {
		if r.Header.Attr != wire.AttrSMInfo {
			return mad.StatusUnsupportedAttr
		}
		now := info
		now.ActivityCount += polls.Add(1)
		return wire.Reply(w, now)
	}
	for _, class := range []mad.Class{mad.ClassSubnLID, mad.ClassSubnDirected} {
		registration, err := service.Handle(mad.Route{Class: class, Version: smpVersion, Methods: mad.Methods(mad.Get)}, serveSMInfo)
		if err != nil {
			return err
		}
		all.held = append(all.held, registration)
	}
	if info.State != wire.SMMaster {
		return nil
	}
	server, err := sa.NewServer(service, sa.ServerConfig{})
	if err != nil {
		return err
	}
	all.held = append(all.held, server)
	server.Publish(all.subnet)
	traps, err := qp0.NewClient(service, qp0.Config{}).HandleTraps(server.Notify)
	if err != nil {
		return err
	}
	all.held = append(all.held, traps)
	return nil
}

func (all *standIns) close() (err error) {
	for _, held := range slices.Backward(all.held) {
		err = errors.Join(err, held.Close())
	}
	return err
}
