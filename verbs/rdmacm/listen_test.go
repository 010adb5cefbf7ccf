package rdmacm

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/madstack/madstack/qp1/cm"
)

func TestAcceptOffersWhatBothSidesAllow(t *testing.T) {
	f := newFake(t)
	request := f.request()
	conn, err := request.Accept(t.Context(), cm.Params{QP: 42, PrivateData: []byte("hi"), ResponderResources: 2, InitiatorDepth: 16})
	must(t, err)
	defer conn.Close()
	if request.Path != wantPath || conn.Attrs() != wantAttrs || string(request.PrivateData()) != "request" {
		t.Errorf("got %+v, %+v and %q", request.Path, conn.Attrs(), request.PrivateData())
	}
	got := lastBody[accept](f, cmdAccept)
	if p := got.connParam; got.uid == 0 || p.qpNum != 42 || p.privateDataLen != 2 || p.responderResources != 2 || p.initiatorDepth != 4 {
		t.Errorf("the reply is %+v", got)
	}
	wantErr(t, request.Reject(nil), errAnswered)
	wantErr(t, errOf(request.Accept(t.Context(), someQP)), errAnswered)
	must(t, conn.Err())
}

func TestAcceptKeepsAConnectionThatEndedBeforeItsRTU(t *testing.T) {
	f := newFake(t)
	f.answers[cmdAccept] = []event{{event: eventDisconnected}}
	conn, err := f.request().Accept(t.Context(), someQP)
	must(t, err)
	wantErr(t, conn.Err(), cm.ErrDisconnected)
}

func TestPrepareCanRefuse(t *testing.T) {
	f, refusal := newFake(t), errors.New("no QP")
	params := cm.Params{QP: 42, Prepare: func(cm.QPAttrs) error { return refusal }}
	wantErr(t, errOf(f.request().Accept(t.Context(), params)), refusal)
	wantErr(t, errOf(f.route().Connect(t.Context(), params)), refusal)
	if len(f.bodies[cmdAccept]) > 0 {
		t.Error("the peer was told to go ahead")
	}
}

func TestRejectSendsItsData(t *testing.T) {
	f := newFake(t)
	must(t, f.request().Reject([]byte("busy")))
	if f.request().Reject(make([]byte, maxRejectData+1)) == nil {
		t.Error("too much data was taken")
	}
	if got := lastBody[reject](f, cmdReject); string(got.privateData[:got.privateDataLen]) != "busy" {
		t.Errorf("sent %+v", got)
	}
}

func TestNextWorksAfterACancelledOne(t *testing.T) {
	f := newFake(t)
	l := f.listener()
	defer l.Close()
	ctx, cancel := context.WithCancel(t.Context())
	result := f.blocked(func() error { return errOf(l.Next(ctx)) })
	cancel()
	wantErr(t, <-result, context.Canceled)

	result = f.blocked(func() error {
		request, err := l.Next(t.Context())
		if err != nil {
			return err
		}
		return request.Reject(nil)
	})
	wantErr(t, errOf(l.Next(ctx)), context.Canceled) // although another holds the turn
	f.knock(l, "")
	must(t, <-result)
}

func TestTheEndOfAListenerWakesEveryNext(t *testing.T) {
	for want, kind := range map[error]eventKind{cm.ErrClosed: 0, ErrDeviceRemoved: eventDeviceRemoval, ErrAddressChanged: eventAddrChange} {
		f := newFake(t)
		l := f.listener()
		next := func() error { return errOf(l.Next(t.Context())) }
		first, second := f.blocked(next), make(chan error)
		go func() { second <- next() }()
		if kind == 0 {
			must(t, l.Close())
		} else {
			f.post(l.id, event{event: kind})
		}
		for _, err := range []error{<-first, <-second, next()} {
			wantErr(t, err, want)
		}
	}
}

func TestALackOfDescriptorsCostsOneRequest(t *testing.T) {
	f := newFake(t)
	l := f.listener()
	defer l.Close()
	lost := f.knock(l, "first")
	f.knock(l, "second")
	f.open = func() (*os.File, error) { return nil, syscall.EMFILE }
	wantErr(t, errOf(l.Next(t.Context())), syscall.EMFILE)
	if got := lastBody[destroyID](f, cmdDestroyID).id; got != lost {
		t.Errorf("destroyed ID %d, want %d", got, lost)
	}
	f.open = f.openFile
	request, err := l.Next(t.Context())
	must(t, err)
	if must(t, request.Reject(nil)); string(request.PrivateData()) != "second" {
		t.Errorf("got the request %q", request.PrivateData())
	}
}

func TestNextSkipsARequestThatWasGivenUp(t *testing.T) {
	f := newFake(t)
	l := f.listener()
	f.errnos[cmdInitQPAttr] = syscall.EINVAL
	f.knock(l, "")
	result := f.blocked(func() error { return errOf(l.Next(t.Context())) })
	must(t, l.Close())
	wantErr(t, <-result, cm.ErrClosed)
}

func TestAcceptNamesWhatBefellTheRequest(t *testing.T) {
	for errno, want := range map[error]error{syscall.EINVAL: errGivenUp, syscall.ENXIO: ErrDeviceRemoved} {
		f := newFake(t)
		before, during := f.request(), f.request()
		fail := func(cm.QPAttrs) error {
			f.errnos[cmdInitQPAttr], f.errnos[cmdAccept] = errno, errno
			return nil
		}
		wantErr(t, errOf(during.Accept(t.Context(), cm.Params{QP: 42, Prepare: fail})), want)
		wantErr(t, errOf(before.Accept(t.Context(), someQP)), want)
	}
}
