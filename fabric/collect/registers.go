package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

const (
	// modelSample is how many devices of one model must be silent for the others not to be asked.
	modelSample = 32
	// probeTries share one timeout, since many devices ignore the vendor's class.
	probeTries = 2
	// maxOutstanding leaves room in the local port's queue of 512 received packets.
	maxOutstanding = 500
)

// Registers reads what NVIDIA's devices tell of their firmware, sensors, modules and
// bit error rates. It sends only Gets, and one at a time to each device.
//
// Each device is first asked for its firmware. One that refuses does not support registers,
// which is no gap. Nor does a model of which a whole sample is silent: the rest are not asked,
// so that a fabric without registers costs one timeout whatever its size. A device that is
// silent while others of its model answer has a gap.
//
// Registers travel by LID. So a node that has no LID or no active link is left out, without a gap.
func Registers(ctx context.Context, service *mad.Service, s *snapshot.Snapshot, config Config) error {
	beginStage(s, snapshot.Registers, snapshot.ItemRegister)
	for _, n := range s.Nodes {
		n.Registers = nil
	}
	for p := range everyPort(s) {
		p.Registers = nil
	}
	general, err := qp1.NewClient(ctx, service)
	if err != nil {
		return err
	}
	r := registerReader{service: service, general: general, snapshot: s, config: config, failed: map[*snapshot.Port]bool{}}
	devices := r.findDevices()
	if err = r.probe(ctx, devices); err == nil {
		err = r.read(ctx, devices)
	}
	if err != nil {
		return fmt.Errorf("read the vendor's registers: %w", err)
	}
	endStage(s, snapshot.Registers)
	return nil
}

// A registerReader is one run of [Registers].
type registerReader struct {
	service     *mad.Service
	general     *qp1.Client
	snapshot    *snapshot.Snapshot
	config      Config
	failed      map[*snapshot.Port]bool // those that have their gap
	done, total int
}

// A device is a node whose registers are being read.
type device struct {
	end      *snapshot.Port // whose LID it is asked by
	pending  []registerGet
	raised   map[registerGet]bool
	lacks    map[registers.Query]bool
	timeouts int
}

// A registerGet asks for one reading. Its port is nil if it is about the whole device.
type registerGet struct {
	registers.Query
	device *device
	port   *snapshot.Port
}

func (g registerGet) store(answer snapshot.Register) {
	stored := &g.device.end.Node.Registers
	if g.port != nil {
		stored = &g.port.Registers
	}
	*stored = append(*stored, answer)
}

func (g registerGet) storeUnsupported() { g.store(snapshot.Register{ID: g.ID, Index: g.Index}) }

func (d *device) firmware() registerGet {
	return registerGet{Query: registers.QueryFirmware, device: d}
}

func (r *registerReader) findDevices() (devices []*device) {
	silent := silentNodes(r.snapshot)
	for _, n := range r.snapshot.Nodes {
		at := slices.IndexFunc(n.Ports, func(p snapshot.Port) bool {
			return p.LID.IsUnicast() && (n.IsSwitch() || p.State == mad.PortActive)
		})
		switch d := (&device{end: &n.Ports[max(at, 0)]}); {
		case len(registers.NodeQueries(n)) == 0 || hosts.IsAggregationNode(n):
			d.firmware().storeUnsupported()
		case at >= 0 && hasActiveLink(r.snapshot, n) && !silent[n]:
			d.raised, d.lacks = map[registerGet]bool{d.firmware(): true}, map[registers.Query]bool{}
			devices = append(devices, d)
		}
	}
	return devices
}

// probe asks for the firmware: of a sample of each model, and of the others once one of those has answered.
func (r *registerReader) probe(ctx context.Context, devices []*device) error {
	policy := *r.general.Policy()
	policy.Timeout, policy.Tries = r.service.Config().Timeout/probeTries, probeTries
	calls := r.newPipeline(policy)
	defer calls.Close()
	waiting := map[uint16][]*device{}
	for _, d := range devices {
		waiting[d.model()] = append(waiting[d.model()], d)
	}
	for model, alike := range waiting {
		// The sample is spread out, so that one dead leaf or one partition does not speak for all.
		stride := (len(alike) + modelSample - 1) / modelSample
		waiting[model] = nil
		for i, d := range alike {
			if i%stride == 0 {
				submitGet(calls, d.firmware())
			} else {
				waiting[model] = append(waiting[model], d)
			}
		}
	}
	r.total = len(devices)
	var silent []mad.Result[registerGet]
	for result, ok := calls.Next(ctx); ok; result, ok = calls.Next(ctx) {
		if errors.Is(result.Err, mad.ErrTimeout) && isNodesFault(result.Err) {
			silent = append(silent, result)
			continue
		}
		if err := r.learn(result); err != nil {
			return err
		}
		model := result.Tag.device.model()
		for _, d := range waiting[model] {
			submitGet(calls, d.firmware())
		}
		delete(waiting, model)
	}
	for _, result := range silent {
		if _, allSilent := waiting[result.Tag.device.model()]; allSilent {
			r.settleUnsupported(result.Tag)
		} else {
			r.settle(result.Tag, result.Err)
		}
	}
	for _, alike := range waiting {
		for _, d := range alike {
			r.settleUnsupported(d.firmware())
		}
	}
	return nil
}

func (d *device) model() uint16 { return d.end.Node.Info.DeviceID }

// read asks each device for all that its answers lead to.
func (r *registerReader) read(ctx context.Context, devices []*device) error {
	calls := r.newPipeline(*r.general.Policy())
	defer calls.Close()
	for _, d := range devices {
		r.advance(calls, d)
	}
	for result, ok := calls.Next(ctx); ok; result, ok = calls.Next(ctx) {
		if err := r.learn(result); err != nil {
			return err
		}
		r.advance(calls, result.Tag.device)
	}
	return nil
}

// advance sends a device its next Get, if one is left whose outcome is not known already.
func (r *registerReader) advance(calls *paced.Pipeline[registerGet], d *device) {
	for len(d.pending) > 0 || r.refill(d) {
		get := d.pending[0]
		d.pending = d.pending[1:]
		switch {
		case d.lacks[get.Query]:
			r.settleUnsupported(get)
		case get.Query == registers.QueryBER && isEmptyCage(get.port):
			r.settle(get, nil)
		case d.timeouts >= maxTimeouts:
			r.settle(get, errNotAsked)
		default:
			submitGet(calls, get)
			return
		}
	}
}

// refill queues the Gets that were not raised before, and reports whether there are any.
func (r *registerReader) refill(d *device) bool {
	raise := func(p *snapshot.Port, queries []registers.Query) {
		for _, q := range queries {
			if get := (registerGet{q, d, p}); !d.raised[get] {
				d.raised[get], d.pending = true, append(d.pending, get)
			}
		}
	}
	n := d.end.Node
	raise(nil, registers.NodeQueries(n))
	for number := range n.Ports {
		if p := &n.Ports[number]; !r.config.SkipModules && registers.HasCage(p) && (p.Info != nil || p.HasLink()) {
			raise(p, registers.PortQueries(p))
		}
	}
	r.total += len(d.pending)
	return len(d.pending) > 0
}

func isEmptyCage(p *snapshot.Port) bool {
	module, err := registers.ModuleOf(p)
	return err == nil && module.Kind == registers.Unplugged && !p.HasLink()
}

// learn stores an answer or a gap. It returns only an error that is not the device's fault.
func (r *registerReader) learn(result mad.Result[registerGet]) error {
	get, d := result.Tag, result.Tag.device
	var response []byte
	if result.Err == nil {
		defer result.Response.Release()
		response = result.Response.Bytes()
	}
	answer, err := get.Answer(response, result.Err)
	switch {
	case err == nil:
		get.store(answer)
		// An invalid value may be just this port's number.
		d.lacks[get.Query] = answer.Data == nil && !errors.Is(result.Err, mad.StatusInvalidValue)
	case !isNodesFault(err):
		return err
	case errors.Is(err, mad.ErrTimeout), errors.Is(err, mad.StatusBusy):
		d.timeouts++
	}
	r.settle(get, err)
	return nil
}

func (r *registerReader) settleUnsupported(get registerGet) {
	get.storeUnsupported()
	r.settle(get, nil)
}

func (r *registerReader) settle(get registerGet, err error) {
	if p := cmp.Or(get.port, get.device.end); err != nil && !r.failed[p] {
		r.failed[p] = true
		r.snapshot.Gaps = append(r.snapshot.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemRegister, Err: fmt.Errorf("read %v: %w", get.Query, err)})
	}
	r.done++
	r.config.progress(r.done, r.total)
}

func submitGet(calls *paced.Pipeline[registerGet], get registerGet) {
	calls.Submit(get, pace.Destination{Node: pace.Node{ID: uint64(get.device.end.Node.Index)}})
}

func (r *registerReader) newPipeline(policy mad.Policy) *paced.Pipeline[registerGet] {
	window, local := r.config.Window, r.general.Port()
	if window <= 0 {
		window = r.service.Config().Window
	}
	addr := func(lid mad.LID, guid mad.GUID) mad.Addr {
		if !local.NeedsGRH {
			return r.general.Addr(lid, 0, mad.GID{})
		}
		return r.general.Addr(lid, 0, local.GID.Prefix().GID(guid))
	}
	return paced.New(r.service, paced.Config[registerGet]{
		Policy: policy,
		Limits: pace.Limits{PerNode: 1, Total: maxOutstanding, FirstWindow: window, MaxWindow: window},
		Encode: func(get *registerGet, into *[mad.Size]byte) (mad.Addr, error) {
			end := get.device.end
			get.Put(into, cmp.Or(get.port, end).Number)
			return addr(end.LID, end.GUID), nil
		},
		// Every port has a performance agent, so its silence means more than that of the vendor's class.
		EncodePing: func(answered *registerGet, into *[mad.Size]byte) (mad.Addr, error) {
			mad.Header{Class: mad.ClassPerf, Version: 1, Method: mad.Get, Attr: wire.AttrClassPortInfo}.Put(into[:])
			if answered != nil {
				return addr(answered.device.end.LID, answered.device.end.GUID), nil
			}
			return addr(local.LID, local.GID.GUID()), nil
		},
	})
}
