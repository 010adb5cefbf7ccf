package ibsim

import (
	"crypto/rand"
	"net"
	"sync"
	"testing"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
)

const (
	fakeSlots = 2
	fakeGUID  = 0x0002c903000000aa
)

// A fake is a simulator of one node, named "node". A test plays its fabric through the slots' sockets.
type fake struct {
	t       *testing.T
	name    string
	control *net.UnixConn
	slots   [fakeSlots]*net.UnixConn

	mu     sync.Mutex // while a test holds it, the simulator does not answer
	taken  [fakeSlots]bool
	marked bool
	left   chan ibsimwire.Slot
}

func startFake(t *testing.T) *fake {
	f := &fake{t: t, name: "fake" + rand.Text(), left: make(chan ibsimwire.Slot, 16)}
	listen := func(address string) *net.UnixConn {
		conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: address})
		must(t, err)
		return conn
	}
	f.control = listen(ibsimwire.ControlSocket(f.name))
	for i := range f.slots {
		f.slots[i] = listen(ibsimwire.SlotSocket(f.name, ibsimwire.Slot(i)))
	}
	var serving sync.WaitGroup
	serving.Go(f.serve)
	t.Cleanup(func() { f.exit(); serving.Wait() })
	return f
}

func (f *fake) exit() {
	for _, conn := range append(f.slots[:], f.control) {
		_ = conn.Close()
	}
}

func (f *fake) serve() {
	buf := make([]byte, ibsimwire.ControlSize)
	for {
		n, from, err := f.control.ReadFromUnix(buf)
		if err != nil {
			return
		}
		if c, err := ibsimwire.ParseControl(buf[:n]); err == nil {
			f.answer(&c)
			from.Name += "\x00" // package net cuts an abstract name at its NUL
			_, _ = f.control.WriteToUnix(c.Bytes(), from)
		}
	}
}

func (f *fake) answer(c *ibsimwire.Control) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch c.Type {
	case ibsimwire.Connect:
		f.connect(c)
	case ibsimwire.Disconnect:
		f.taken[c.Slot] = false
		f.left <- c.Slot
	case ibsimwire.SetIsSM:
		f.marked = c.Data.Flag()
	case ibsimwire.GetPortInfo:
		c.Data = ibsimwire.Data{8: 0xfe, 9: 0xc0, 17: 7, 19: 1, 32: 0x74, 34: 0x42, 36: 0x45}
	case ibsimwire.GetPKeys:
		c.Data = ibsimwire.Data{0x80, 1, 6: 0xff, 0xff}
	}
}

func (f *fake) connect(c *ibsimwire.Control) {
	hello := c.Data.Hello()
	for slot, taken := range f.taken {
		if taken || hello.Node != "" && hello.Node != "node" {
			continue
		}
		if err := connectSocket(f.slots[slot], ibsimwire.ClientSocket(f.name, ibsimwire.ClientID(hello.ID))); err != nil {
			f.t.Errorf("ibsim would exit: %v", err)
		}
		f.taken[slot], c.Data = true, ibsimwire.Hello{ID: uint32(slot)}.Data()
		return
	}
	c.Type = ibsimwire.Refused
}

func (f *fake) isMarked() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.marked
}

// dial attaches a client, which must get the given slot.
func (f *fake) dial(slot ibsimwire.Slot) *Transport {
	f.t.Helper()
	go f.answerOne(slot, func(frame *ibsimwire.Frame) {
		copy(frame.MAD()[64+20:], "\x00\x02\xc9\x03\x00\x00\x00\xaa")
		frame.MAD()[64+36] = 1
	})
	transport, err := Dial(f.t.Context(), Config{Name: f.name, Host: "node"})
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, transport.Close()) })
	return transport
}

// answerOne turns the next request into its response, as edit changes it.
func (f *fake) answerOne(slot ibsimwire.Slot, edit func(*ibsimwire.Frame)) {
	frame := f.read(slot)
	frame.SetSlot(slot)
	e := frame.Envelope()
	frame.SetEnvelope(ibsimwire.Envelope{SLID: e.DLID, SQP: e.DQP, Length: mad.Size})
	frame.MAD()[3] = byte(mad.GetResp)
	edit(frame)
	f.write(slot, frame)
}

func (f *fake) read(slot ibsimwire.Slot) *ibsimwire.Frame {
	frame := new(ibsimwire.Frame)
	if _, err := f.slots[slot].Read(frame[:]); err != nil {
		f.t.Error(err)
	}
	return frame
}

func (f *fake) write(slot ibsimwire.Slot, frame *ibsimwire.Frame) {
	if _, err := f.slots[slot].Write(frame[:]); err != nil {
		f.t.Error(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
