package madtest

import (
	"errors"
	"net"

	"github.com/madstack/madstack/mad"
)

func listenSelects(r *rig) {
	r.send(r.A, r.request(mad.Delete, 1, 0)) // vanishes, being neither Get nor Set
	r.expectRefusal(r.request(mad.Set, 2, forever))
	r.expectRefusal(edited(r.request(mad.Get, 3, forever), func(h *mad.Header) { h.Version++ }))
	r.expectRefusal(edited(r.request(mad.Get, 4, forever), func(h *mad.Header) { h.Class = otherClass }))
	foreign := r.request(mad.Get, 5, forever)
	foreign.Data[ouiAt]++
	r.expectRefusal(foreign)

	const highMethod mad.Method = 0x45 // in the mask's second word
	listener := r.listen(r.B, routeOf(mad.Set, highMethod))
	r.deliver(r.request(mad.Set, 6, 0))
	r.deliver(r.request(highMethod, 7, 0))
	r.must("close a listener", listener.Close())
	r.expectRefusal(r.request(mad.Set, 8, forever))

	unowned := r.request(highMethod, 9, brief)
	r.send(r.A, unowned)
	r.expectTimeoutReport(unowned)
	r.fence()
}

func listenHasOneOwner(r *rig) {
	_, err := r.B.Listen(routeOf(mad.Set, mad.Get))
	r.wantErr("Listen for a method with an owner", err, mad.ErrRouteTaken)
	if _, err := r.B.Listen(routeOf()); err == nil || errors.Is(err, mad.ErrRouteTaken) {
		r.Fatalf("Listen for no method: got %v, want the error from Validate", err)
	}
	first := r.listen(r.B, routeOf(mad.Set)) // the refused route claimed nothing
	r.must("close a listener", first.Close())
	r.listen(r.B, routeOf(mad.Set))
	_ = first.Close() // a second Close may fail, but must not end the new claim
	r.deliver(r.request(mad.Set, 1, 0))

	otherVersion, otherVendor := routeOf(mad.Get), routeOf(mad.Get)
	otherVersion.Version++
	otherVendor.OUI++
	r.listen(r.B, otherVersion)
	r.listen(r.B, otherVendor)

	if r.sharesPort() {
		_, err := r.A.Listen(routeOf(mad.Get))
		r.wantErr("Listen for another transport's method", err, mad.ErrRouteTaken)
		r.must("Close", r.B.Close())
	}
	r.listen(r.A, routeOf(mad.Get))
}

func advertiseSM(r *rig) {
	shared := r.sharesPort()
	for range 2 {
		r.wantIsSM(false)
		claim, err := r.A.AdvertiseSM()
		r.must("AdvertiseSM", err)
		if _, err := r.A.AdvertiseSM(); err == nil {
			r.Fatal("AdvertiseSM gave one port two holders")
		}
		r.wantIsSM(true)
		r.must("stop advertising", claim.Close())
	}
	_, err := r.A.AdvertiseSM()
	r.must("AdvertiseSM", err)
	if _, err := r.B.AdvertiseSM(); shared != (err != nil) {
		r.Fatalf("AdvertiseSM on B: got %v, where sharing A's port is %t", err, shared)
	}
	if shared {
		r.must("Close", r.A.Close())
		_, err := r.B.AdvertiseSM()
		r.must("AdvertiseSM after the holder's Close", err)
	}
}

const attrPortInfo, attrSMInfo mad.AttrID = 0x15, 0x20

// localGet returns a directed-route SMP of no hops.
func localGet(attr mad.AttrID, tid mad.TID) mad.Packet {
	data := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnDirected, Version: 1, Method: mad.Get, Attr: attr, TID: tid}.Put(data)
	copy(data[32:], "\xff\xff\xff\xff") // DrSLID and DrDLID
	return mad.Packet{Addr: mad.Addr{LID: mad.PermissiveLID}, Data: data}
}

// localPortInfo asks with no timeout, which only a route of no hops forgives.
func (r *rig) localPortInfo() []byte {
	r.Helper()
	r.fences++
	r.send(r.A, localGet(attrPortInfo, r.fences))
	got := r.recv(r.A)
	if h := headerOf(got); h.Method != mad.GetResp || h.Attr != attrPortInfo || h.Outcome() != 0 || len(got.Data) != mad.Size {
		r.Fatalf("got %+v, want the local PortInfo", h)
	}
	return got.Data[mad.ClassSubnDirected.DataOffset():]
}

func (r *rig) wantIsSM(want bool) {
	r.Helper()
	const capabilitiesEnd, isSM = 23, 1 << 1
	if r.HasSMA && r.localPortInfo()[capabilitiesEnd]&isSM != 0 != want {
		r.Fatalf("the port's IsSM capability is not %t", want)
	}
}

func localSMP(r *rig) {
	if !r.HasSMA {
		r.Skip("the port has no subnet management agent")
	}
	r.localPortInfo()
	unowned, later := localGet(attrSMInfo, 100), r.request(mad.Get, 101, brief)
	unowned.Timeout = brief / 2
	r.send(r.A, unowned)
	r.deliver(later)
	r.expectTimeoutReport(later) // with no refusal or timeout report ahead of it
}

func describesPort(r *rig) {
	for _, end := range []struct {
		port mad.Port
		addr mad.Addr
	}{{r.port(r.A), r.ToA}, {r.port(r.B), r.ToB}} {
		port, hasGRH := end.port, !end.addr.GRH.GID.IsZero()
		_, hasKey := port.PKeyIndex(mad.DefaultPKey)
		if port.Device == "" || port.State != mad.PortActive || port.GID.IsZero() || !hasKey ||
			!hasGRH && (port.NeedsGRH || port.LID>>port.LMC != end.addr.LID>>port.LMC) {
			r.Fatalf("%#v is not an active port at %v", port, end.addr)
		}
	}
}

// endsWith checks that end wakes a Recv on A, and that A fails for good.
func (r *rig) endsWith(want error, end func()) {
	r.Helper()
	r.deliver(r.request(mad.Get, 1, forever))
	woken := make(chan error, 1)
	go func() {
		_, err := r.A.Recv(buffers(1))
		woken <- err
	}()
	r.deliver(r.request(mad.Send, 2, 0)) // time for Recv to block, though either order must work
	r.within("ending the transport", end)
	var err error
	r.within("a blocked Recv", func() { err = <-woken })
	r.wantErr("a blocked Recv", err, want)
	_, err = r.tryRecv(r.A, buffers(1))
	r.wantErr("a later Recv", err, want)
	_, err = r.A.Send([]mad.Packet{r.request(mad.Send, 3, 0)})
	r.wantErr("Send", err, want)
	_, err = r.A.Listen(routeOf(mad.Set))
	r.wantErr("Listen", err, want)
}

func closeEndsEverything(r *rig) {
	var first error
	r.endsWith(net.ErrClosed, func() { first = r.A.Close() })
	r.must("Close", first)
	r.must("a second Close", r.A.Close())
	_, err := r.A.Port(r.Context())
	r.wantErr("Port", err, net.ErrClosed)
	_, err = r.A.AdvertiseSM()
	r.wantErr("AdvertiseSM", err, net.ErrClosed)

	listener := r.listen(r.B, routeOf(mad.Set))
	r.must("Close", r.B.Close())
	r.must("close a listener after its transport", listener.Close())
}

func deviceGone(r *rig) {
	if r.RemoveA == nil {
		r.Skip("the device cannot be removed")
	}
	r.endsWith(mad.ErrDeviceGone, r.RemoveA)
	r.must("Close", r.A.Close())
}
