// Package collect reads a live fabric into a [snapshot.Snapshot]. It never writes to the fabric.
//
// [Fabric] does the whole job. Its stages are exported for callers that have their own clients:
// [Cabling] or [CablingFromSA] makes a snapshot, and each of the others adds one part to it, or
// replaces that part. Nothing else may use a snapshot while a stage runs.
//
// What does not answer becomes a [snapshot.Gap], and is no error. One gap stands for all that
// depends on it: a port whose PortInfo is missing has no further gap for its counters or P_Keys.
package collect

import (
	"context"
	"errors"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

// Config says what to read. Its zero value reads the nodes, ports and cables of
// the whole fabric, and is gentle on real switches.
type Config struct {
	// Parts is what [Fabric] reads beside them.
	Parts snapshot.Parts
	// Interval, if set, has the counters read twice, with this pause between.
	Interval time.Duration
	// Around, if set, names the nodes to which [Fabric] keeps. See [snapshot.Snapshot.Around].
	Around []string
	// CablesOnly keeps to the cables of those nodes, without routes, leaves or managers.
	// A name that matches nothing is then an error.
	CablesOnly bool
	// Names is the site's node name map.
	Names map[mad.GUID]string
	// MKey and SMKey are for the clients that [Fabric] makes.
	MKey, SMKey mad.Key
	// Window is as in [qp0.PipelineConfig] and [pm.ReadConfig].
	Window int
	// SkipFDR10 saves an SMP for each QDR port, and lets FDR10 pass for QDR.
	SkipFDR10 bool
	// SkipModules keeps [Registers] to those of whole devices, and leaves out those of their ports.
	SkipModules bool
	// Progress, if set, is called on the caller's goroutine after each answer. The total grows on the way.
	Progress func(done, total int)
	// OnSweep, if set, is told why the whole fabric has to be swept in spite of Around.
	OnSweep func(cause error)
}

func (c *Config) progress(done, total int) {
	if c.Progress != nil {
		c.Progress(done, total)
	}
}

// Fabric reads the subnet of the service's port. On a port that sends no SMPs, such as
// a virtual function, all but the counters and registers come from the SA: the snapshot's Source says
// so, and its Parts lacks what the SA refuses.
//
// It fails if the local node is or falls silent, or ctx or the service ends. If the
// cables were read by then, it also returns the snapshot, with the Parts that are complete.
func Fabric(ctx context.Context, service *mad.Service, config Config) (*snapshot.Snapshot, error) {
	c := &collector{service: service, config: config, smps: qp0.NewClient(service, qp0.Config{MKey: config.MKey})}
	c.config.Progress = func(done, total int) {
		c.doneInStage = done
		config.progress(c.doneBefore+done, c.doneBefore+total)
	}
	first, parts := c.cabling, config.Parts
	if len(config.Around) > 0 {
		first, parts = c.around, parts&^(snapshot.Managers|snapshot.Forwarding)
	}
	s, err := first(ctx)
	if err != nil {
		return nil, err
	}
	for _, part := range []snapshot.Parts{snapshot.Managers, snapshot.Forwarding, snapshot.PKeys, snapshot.Counters, snapshot.Registers} {
		if parts&part == 0 {
			continue
		}
		if err := c.add(ctx, s, part); err != nil {
			return s, err
		}
	}
	return s, nil
}

// A collector is one run of [Fabric].
type collector struct {
	service *mad.Service
	config  Config
	smps    *qp0.Client
	sa      *sa.Client // nil until it is needed

	doneBefore, doneInStage int
}

func (c *collector) connectSA(ctx context.Context) (err error) {
	if c.sa == nil {
		c.sa, err = sa.NewClient(ctx, c.service, sa.Config{SMKey: c.config.SMKey})
	}
	return err
}

func (c *collector) cabling(ctx context.Context) (*snapshot.Snapshot, error) {
	s, _, refused := Cabling(ctx, c.smps, c.config)
	if !errors.Is(refused, errors.ErrUnsupported) {
		return s, refused
	}
	if err := c.connectSA(ctx); err != nil {
		return nil, errors.Join(refused, err)
	}
	return CablingFromSA(ctx, c.sa, c.config)
}

func (c *collector) add(ctx context.Context, s *snapshot.Snapshot, part snapshot.Parts) error {
	c.doneBefore, c.doneInStage = c.doneBefore+c.doneInStage, 0
	switch fromSA := s.Source == snapshot.FromSA; {
	case part == snapshot.Managers && fromSA:
		return ManagersFromSA(ctx, c.sa, s)
	case part == snapshot.Managers:
		return Managers(ctx, c.smps, s, c.config)
	case part == snapshot.Forwarding && fromSA:
		return forwardingFromSA(ctx, c.sa, s)
	case part == snapshot.Forwarding:
		return Forwarding(ctx, c.smps, s, c.config)
	case part == snapshot.PKeys && fromSA:
		return pkeysFromSA(ctx, c.sa, s)
	case part == snapshot.PKeys:
		return PKeys(ctx, c.smps, s, c.config)
	case part == snapshot.Registers:
		return Registers(ctx, c.service, s, c.config)
	}
	if c.config.Parts.Has(snapshot.Details) {
		if err := FECModes(ctx, c.smps, s, countedPorts(s), c.config); err != nil {
			return err
		}
		c.doneBefore += c.doneInStage
	}
	client, err := pm.NewClient(ctx, c.service)
	if err != nil {
		return err
	}
	return Counters(ctx, client, s, c.config)
}
