package rdmacm

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"unsafe"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

var (
	here, there = netip.MustParseAddrPort("192.0.2.1:5000"), netip.MustParseAddrPort("192.0.2.2:7174")
	ourGID      = netip.MustParseAddr("fe80::11")
	peerGID     = netip.MustParseAddr("fe80::22")

	wantPath = Path{Device: "mlx5_1", Init: cm.InitAttrs{Port: 2, PKeyIndex: 3}, Local: here, Remote: there}
	// wantAttrs are for a caller that allows 2 incoming reads and 16 outgoing.
	wantAttrs = cm.QPAttrs{
		Init: wantPath.Init,
		RTR: cm.RTRAttrs{
			Peer: mad.Addr{LID: 9, QP: 77, SL: 5, PathBits: 1, PKeyIndex: 3, GRH: mad.GRH{
				GID: peerGID.As16(), LocalIndex: 6, HopLimit: 64, TrafficClass: 96, FlowLabel: 0x12345,
			}},
			MTU: wire.MTU1024, Rate: 7, ReceivePSN: 0x111111, ResponderResources: 2,
		},
		RTS: cm.RTSAttrs{SendPSN: 0x222222, AckTimeout: 19, RetryCount: 6, RNRRetryCount: 5, InitiatorDepth: 4},
	}
)

// A fake is rdma_cm beneath the write call. Its descriptors are pipes, so waits
// are in the real poller. Unless told otherwise, its peer agrees to everything.
type fake struct {
	kernel
	t *testing.T

	mu      sync.Mutex
	files   map[uintptr]*fakeFile
	owners  map[handle]*fakeFile
	last    handle
	answers map[command][]event // the events that follow a command
	errnos  map[command]error
	bodies  map[command][][]byte
	polled  chan struct{} // signalled when a poll finds no event
}

type fakeFile struct {
	file, bell *os.File
	events     []event
}

func (f *fakeFile) closed() bool {
	_, err := f.file.Stat()
	return errors.Is(err, os.ErrClosed)
}

// newFake fails the test if it leaves a descriptor open.
func newFake(t *testing.T) *fake {
	f := &fake{
		t: t, files: map[uintptr]*fakeFile{}, owners: map[handle]*fakeFile{},
		errnos: map[command]error{}, bodies: map[command][][]byte{}, polled: make(chan struct{}, 1),
		answers: map[command][]event{
			cmdResolveAddr: {{event: eventAddrResolved}}, cmdResolveRoute: {{event: eventRouteResolved}},
			cmdConnect: {withData(eventConnectResponse, 0, "reply")}, cmdAccept: {{event: eventEstablished}},
			cmdDisconnect: {{event: eventDisconnected}},
		},
	}
	f.kernel = kernel{open: f.openFile, write: f.writeFile, devices: fstest.MapFS{
		"mlx5_0/node_guid": {Data: []byte("0002:c903:0000:0010\n")},
		"mlx5_1/node_guid": {Data: []byte("0002:c903:0000:0011\n")},
	}}
	return f
}

func withData(kind eventKind, status int32, data string) event {
	e := event{event: kind, status: status}
	e.param.privateDataLen = uint8(copy(e.param.privateData[:], data))
	return e
}

func (f *fake) openFile() (*os.File, error) {
	file, bell, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	opened := &fakeFile{file: file, bell: bell}
	f.t.Cleanup(func() {
		if !opened.closed() {
			f.t.Error("a descriptor is still open")
		}
		must(f.t, bell.Close())
	})
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return file, raw.Control(func(fd uintptr) { f.files[fd] = opened })
}

func decode[T any](b []byte) (v T) {
	copy(bytesOf(&v), b)
	return v
}

// lastBody returns what the latest such command said.
func lastBody[T any](f *fake, cmd command) T {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.bodies[cmd]) == 0 {
		f.t.Fatalf("command %d was never given", cmd)
	}
	return decode[T](f.bodies[cmd][len(f.bodies[cmd])-1])
}

func (f *fake) writeFile(fd uintptr, message, reply []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	head, body := decode[header](message), message[unsafe.Sizeof(header{}):]
	if int(head.in) != len(body) || int(head.out) != len(reply) {
		f.t.Errorf("%+v comes with %d bytes, and %d for the reply", head, len(body), len(reply))
	}
	if reply != nil {
		response := decode[uint64](body)
		if head.cmd == cmdCreateID {
			response = decode[createID](body).response
		}
		if response != uint64(uintptr(unsafe.Pointer(&reply[0]))) {
			f.t.Errorf("command %d has the wrong address for its reply", head.cmd)
		}
	}
	f.bodies[head.cmd] = append(f.bodies[head.cmd], body)
	if err := f.errnos[head.cmd]; err != nil {
		return err
	}
	file := f.files[fd]
	if head.cmd == cmdAccept && decode[accept](body).connParam.valid == 0 {
		return nil
	}
	for _, e := range f.answers[head.cmd] {
		file.post(e)
	}
	return f.serve(file, head.cmd, body, reply)
}

func (f *fake) serve(file *fakeFile, cmd command, body, reply []byte) error {
	switch cmd {
	case cmdCreateID:
		f.last++
		f.owners[f.last] = file
		copy(reply, bytesOf(&f.last))
	case cmdMigrateID:
		migrate := decode[migrateID](body)
		if f.owners[migrate.id] != f.files[uintptr(migrate.fd)] {
			return syscall.ENOENT
		}
		f.owners[migrate.id] = file
	case cmdGetEvent:
		if len(file.events) == 0 {
			select {
			case f.polled <- struct{}{}:
			default:
			}
			return syscall.EAGAIN
		}
		copy(reply, bytesOf(&file.events[0]))
		file.events = slices.Delete(file.events, 0, 1)
	case cmdQuery:
		resp := queryAddrResp{portNum: 2}
		binary.BigEndian.PutUint64(resp.nodeGUID[:], 0x0002c90300000011)
		local := here
		if decode[query](body).option == queryGID {
			local = netip.AddrPortFrom(ourGID, 0)
		}
		_, srcErr := resp.srcAddr.set(local)
		_, dstErr := resp.dstAddr.set(there)
		copy(reply, bytesOf(&resp))
		return errors.Join(srcErr, dstErr)
	case cmdInitQPAttr:
		attr := map[uint32]qpAttr{
			stateInit: {portNum: 2, pkeyIndex: 3},
			stateRTR: {pathMTU: uint32(wire.MTU1024), rqPSN: 0xab111111, destQPNum: 77, maxDestRdAtomic: 8, ahAttr: ahAttr{
				grh:  globalRoute{dgid: peerGID.As16(), flowLabel: 0x12345, sgidIndex: 6, hopLimit: 64, trafficClass: 96},
				dlid: 9, sl: 5, srcPathBits: 1, staticRate: 7, isGlobal: 1,
			}},
			stateRTS: {sqPSN: 0x222222, timeout: 19, retryCnt: 6, rnrRetry: 5, maxRdAtomic: 4},
		}[decode[initQPAttr](body).qpState]
		copy(reply, bytesOf(&attr))
	}
	return nil
}

func (f *fakeFile) post(e event) {
	f.events = append(f.events, e)
	_, _ = f.bell.Write([]byte{0}) // nobody hears it after Close
}

// post gives events to an ID.
func (f *fake) post(to *id, events ...event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range events {
		e.id = to.handle
		f.owners[to.handle].post(e)
	}
}

// knock brings a listener a request, and returns its new ID.
func (f *fake) knock(l *Listener, data string) handle {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last++
	e, file := withData(eventConnectRequest, 0, data), f.owners[l.id.handle]
	e.id, f.owners[f.last] = f.last, file
	file.post(e)
	return f.last
}

// blocked starts call, and returns once it has found no event. The result comes later.
func (f *fake) blocked(call func() error) <-chan error {
	select {
	case <-f.polled:
	default:
	}
	result := make(chan error, 1)
	go func() { result <- call() }()
	<-f.polled
	return result
}

func (f *fake) route() *Route {
	f.t.Helper()
	route, err := f.resolve(f.t.Context(), netip.Addr{}, there)
	must(f.t, err)
	return route
}

func (f *fake) conn() *Conn {
	f.t.Helper()
	conn, err := f.route().Connect(f.t.Context(), someQP)
	must(f.t, err)
	return conn
}

func (f *fake) listener() *Listener {
	f.t.Helper()
	l, err := f.listen(here)
	must(f.t, err)
	return l
}

// request comes from a listener that has since been closed.
func (f *fake) request() *Request {
	f.t.Helper()
	l := f.listener()
	f.knock(l, "request")
	request, err := l.Next(f.t.Context())
	must(f.t, errors.Join(err, l.Close()))
	return request
}

var someQP = cm.Params{QP: 42}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }
