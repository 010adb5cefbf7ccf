package fuzz

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

var serviceConfig = mad.Config{
	Timeout: 100 * time.Millisecond, Tries: 2, Window: 2, Workers: 2, RMPP: rmppConfig,
	Limits: mad.Limits{
		ResponseBytes: 1500, RequestBytes: 1000, Transfers: 2, TotalRequestBytes: 1200, TotalReplyBytes: 1200, Backlog: 1,
	},
}

// FuzzService runs calls, streams, pipelines and a handler against an arbitrary
// peer. The bubble fails it if any goroutine is left at the end.
func FuzzService(f *testing.F) {
	addScripts(f, 128)
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			s := newScript(input)
			u := newUser(t, s)
			defer u.close()
			for s.more() {
				u.step()
			}
			if len(input)%2 == 0 {
				time.Sleep(time.Hour)
				u.checkIdle("after an hour of silence")
			}
		})
	})
}

// A user drives a service and its peer, and checks all that comes back.
type user struct {
	peer
	t            *testing.T
	service      *mad.Service
	registration *mad.Registration
	cancels      []context.CancelFunc
	requests     mad.AttrID // each request has its own attribute
	pending      atomic.Int32
	serving      atomic.Int32
}

func newUser(t *testing.T, s *script) *user {
	u := &user{t: t, peer: peer{script: s, link: newLink()}}
	u.link.offloads = s.oneIn(6)
	config := serviceConfig
	config.Pool = mad.PoolConfig{MaxBuffers: choose(s, 0, 0, 0, 2), Debug: true}
	u.service = newService(u.link, config)
	var err error
	u.registration, err = u.service.Handle(mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Get, mad.Set, mad.GetTable)}, u.serve)
	must(t, err)
	return u
}

func (u *user) step() {
	switch n := u.below(256); {
	case n < 140:
		u.answer()
	case n < 175:
		u.request()
	case n < 215:
		choose(u.script, u.do, u.stream, u.pipeline, u.post)()
	case n < 235:
		time.Sleep(u.pause())
	case n < 243:
		if sent, ok := u.recent(); ok {
			u.link.deliver(mad.Packet{Addr: sent.Addr, Data: sent.Data[:mad.HeaderSize], TimedOut: true})
		}
	case n < 250:
		if len(u.cancels) > 0 {
			u.cancels[len(u.cancels)-1-u.below(min(4, len(u.cancels)))]()
		}
	case n < 254:
		u.link.refuseNext()
	case n == 254:
		must(u.t, u.registration.Close())
	case u.oneIn(4):
		must(u.t, u.link.Close())
	}
	synctest.Wait()
}

func (u *user) close() {
	if err := u.service.Close(); err != nil {
		u.t.Error(err)
	}
	u.checkIdle("after Close")
}

func (u *user) checkIdle(when string) {
	synctest.Wait()
	if calls, held := u.pending.Load(), u.service.Pool().Held(); calls != 0 || len(held) != 0 {
		u.t.Errorf("%s, %d calls are pending and these buffers held: %v", when, calls, held)
	}
}

var peerAddr = mad.Addr{LID: 1, QP: 1}

func (u *user) newRequest() []byte {
	u.requests++
	h := mad.Header{Class: mad.ClassSA, Version: 2, Method: choose(u.script, mad.GetTable, mad.Get), Attr: u.requests}
	request := make([]byte, choose(u.script, mad.Size, mad.Size, 2*mad.Size))
	if len(request) == mad.Size && u.oneIn(4) {
		h.Class, h.Method = mad.ClassPerf, mad.Get
	}
	h.Put(request)
	return request
}

func (u *user) start(call func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	u.cancels = append(u.cancels, cancel)
	u.pending.Add(1)
	go func() {
		defer u.pending.Add(-1)
		defer cancel()
		call(ctx)
	}()
}

// whenBusy resends once.
type whenBusy struct{}

func (whenBusy) Resend(response []byte, to mad.Addr, resent int) (mad.Addr, time.Duration, bool) {
	h, _ := mad.ParseHeader(response)
	return to, time.Millisecond, h.Status == mad.StatusBusy && resent == 0
}

var policy = mad.Policy{Resender: whenBusy{}}

func (u *user) do() {
	request := u.newRequest()
	u.start(func(ctx context.Context) {
		response, err := u.service.Do(ctx, peerAddr, request, &policy)
		u.checkResult(request, response, err)
	})
}

func (u *user) post() {
	request := u.newRequest()
	u.start(func(ctx context.Context) { u.checkError(u.service.Send(ctx, peerAddr, request)) })
}

func (u *user) stream() {
	request, delay, wanted := u.newRequest(), u.pause(), choose[int64](u.script, 1<<20, 1<<20, 100)
	u.start(func(ctx context.Context) {
		stream := u.service.Stream(ctx, peerAddr, request, &policy)
		defer stream.Close()
		select {
		case <-time.After(delay):
		case <-u.service.Done():
		}
		response, err := io.ReadAll(io.LimitReader(stream, wanted))
		if u.checkError(err); err == nil || len(response) > 0 {
			u.checkResponse(request, response)
		}
	})
}

func (u *user) pipeline() {
	requests := make([][]byte, 1+u.below(4))
	for i := range requests {
		requests[i] = u.newRequest()
	}
	config, abandoned := mad.PipelineConfig{Policy: policy, Overdue: u.pause()}, u.below(2)
	u.start(func(ctx context.Context) {
		pipeline := mad.NewPipeline[int](u.service, config)
		defer pipeline.Close()
		for tag, request := range requests {
			pipeline.Submit(peerAddr, request, tag)
		}
		for range len(requests) - abandoned {
			result, ok := pipeline.Next(ctx)
			if !ok || requests[result.Tag] == nil {
				u.t.Errorf("a request was lost, or completed twice: %+v", result)
				return
			}
			u.checkResult(requests[result.Tag], result.Response, result.Err)
			requests[result.Tag] = nil
		}
		if pipeline.Len() != abandoned {
			u.t.Errorf("%d requests are left, want %d", pipeline.Len(), abandoned)
		}
	})
}

func (u *user) checkResult(request []byte, response mad.Buf, err error) {
	if u.checkError(err); response.Valid() != (err == nil) {
		u.t.Errorf("got both or neither of a response and an error: %v", err)
	} else if err == nil {
		u.checkResponse(request, response.Bytes())
		response.Release()
	}
}

func (u *user) checkError(err error) {
	_, refused := errors.AsType[*mad.StatusError](err)
	_, broken := errors.AsType[*rmpp.Error](err)
	causes := []error{nil, mad.ErrTimeout, mad.ErrClosed, mad.ErrLimit, rmpp.ErrNotSegmented, context.Canceled, net.ErrClosed, errRefused}
	if !refused && !broken && !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		u.t.Errorf("undocumented error: %v", err)
	}
}

func (u *user) checkResponse(request, response []byte) {
	asked, _ := mad.ParseHeader(request)
	h, err := mad.ParseHeader(response)
	if err != nil || !h.IsResponse() || h.Class != asked.Class || h.Status != 0 {
		u.t.Errorf("%+v was answered by %+v: %v", asked, h, err)
		return
	}
	u.checkMessage(response, serviceConfig.Limits.ResponseBytes)
}

func (u *user) checkMessage(message []byte, limit int) {
	offset := mad.Class(message[1]).DataOffset()
	if len(message) < offset || len(message) > limit {
		u.t.Errorf("a message has %d bytes, want %d to %d", len(message), offset, limit)
		return
	}
	for i, b := range message[offset:] {
		if b != dataByte(i) {
			u.t.Errorf("byte %d of the data is not the peer's: %x", i, message)
			return
		}
	}
}

// handlerMoods is how many ways serve has to answer. The request's attribute selects one.
const handlerMoods = 6

func (u *user) serve(w mad.Responder, r mad.Request) error {
	defer u.serving.Add(-1)
	if n := u.serving.Add(1); int(n) > serviceConfig.Workers {
		u.t.Errorf("%d handlers run at once", n)
	}
	// Checked last, so that a buffer taken back too early shows.
	defer func() { u.checkMessage(r.Bytes(), serviceConfig.Limits.RequestBytes) }()
	switch r.Header.Attr % handlerMoods {
	case 1:
		return w.Reply(numbered(700))
	case 2:
		return mad.StatusInvalidValue
	case 3:
		return io.ErrUnexpectedEOF
	case 4:
		time.Sleep(200 * time.Millisecond)
		return w.Reply(numbered(300))
	case 5:
		kept, err := r.Keep()
		if err != nil {
			return err
		}
		defer kept.Release()
	}
	return w.Reply(r.Data())
}
