package sa_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
	"github.com/madstack/madstack/sa"
)

// editedPort is a transport whose port a test describes.
type editedPort struct {
	mad.Transport
	edit func(*mad.Port)
}

func (e editedPort) Port(ctx context.Context) (mad.Port, error) {
	port, err := e.Transport.Port(ctx)
	e.edit(&port)
	return port, err
}

// fakeSA returns a client of an SA that is one function.
func fakeSA(t *testing.T, handler mad.Handler) *sa.Client {
	t.Helper()
	var network madtest.Network
	route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Get, mad.Set, mad.GetTable, mad.Delete)}
	if _, err := madtest.NewService(t, network.Attach(madtest.SMLID), mad.Config{}).Handle(route, handler); err != nil {
		t.Fatal(err)
	}
	return newClient(t, madtest.NewService(t, network.Attach(clientLID), mad.Config{}), 0)
}

func TestAPortWithoutAnSMFailsAtOnce(t *testing.T) {
	for want, edit := range map[string]func(*mad.Port){
		"madtest port 1 is Down; check its cable":             func(p *mad.Port) { p.State = mad.PortDown },
		"madtest port 1 has SM LID 0; start a subnet manager": func(p *mad.Port) { p.SMLID = 0 },
		"madtest port 1 is Init, not Active":                  func(p *mad.Port) { p.State = mad.PortInit },
	} {
		service := madtest.NewService(t, editedPort{new(madtest.Network).Attach(2), edit}, mad.Config{})
		if _, err := sa.NewClient(t.Context(), service, sa.Config{}); !errors.Is(err, sa.ErrNoSM) || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
	}
}

func TestATimeoutListsItsLikelyCauses(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, _ *sa.Client) {
		_, wrongKey := collect(sa.Table[wire.NodeRecord](t.Context(), b.client(0xbad)))
		_, noKey := fakeSA(t, func(mad.Responder, mad.Request) error { return nil }).Info(t.Context())
		for err, first := range map[error]string{wrongKey: "the SM_Key is wrong", noKey: "the subnet manager is overloaded"} {
			if text := err.Error(); !errors.Is(err, mad.ErrTimeout) || !strings.Contains(text, "silent when "+first) || !strings.Contains(text, "standby") {
				t.Errorf("error is %v", err)
			}
		}
	})
}

func TestAClientFollowsTheSAWhenItMoves(t *testing.T) {
	served(t, newStar(2), func(t *testing.T, b *bench, _ *sa.Client) {
		var reads atomic.Int32
		moved := editedPort{b.network.Attach(clientLID), func(p *mad.Port) {
			if reads.Add(1) == 1 {
				p.SMLID = 50
			}
		}}
		client := newClient(t, madtest.NewService(t, moved, mad.Config{}), 0)
		if nodes := table[wire.NodeRecord](t, client); len(nodes) != 2 {
			t.Errorf("got %d nodes", len(nodes))
		}
	})
}

func TestLeavingATableEarlyEndsItsTransfer(t *testing.T) {
	served(t, newStar(300), func(t *testing.T, b *bench, _ *sa.Client) {
		service := b.service(clientLID)
		for _, err := range sa.Table[wire.PathRecord](t.Context(), newClient(t, service, 0)) {
			if err != nil {
				t.Fatal(err)
			}
			break
		}
		synctest.Wait()
		if held := service.Pool().Held(); len(held) != 0 {
			t.Errorf("%d buffers are still held", len(held))
		}
	})
}

func TestTablesAreReadByTheirOwnStride(t *testing.T) {
	for name, c := range map[string]struct {
		stride, size int
		plain        bool
		records      int
		err          error
	}{
		"longer records":     {stride: 400, size: 1200, records: 3},
		"empty":              {},
		"empty with stride":  {stride: 112},
		"cut record":         {stride: 112, size: 300, records: 2, err: mad.ErrMalformed},
		"shorter records":    {stride: 104, size: 208, err: mad.ErrMalformed},
		"data but no stride": {size: 112, err: mad.ErrMalformed},
		"no RMPP":            {stride: 112, size: 112, plain: true, err: mad.ErrMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			client := fakeSA(t, func(w mad.Responder, r mad.Request) error {
				reply := make([]byte, 56+c.size)
				r.Header.Put(reply)
				(&wire.SAHeader{AttributeOffset: uint16(c.stride / 8)}).Put(reply[wire.SAHeaderOffset:])
				for at := 0; at < c.size; at += max(c.stride, 112) {
					reply[56+at+1] = 7
				}
				if c.plain {
					return w.ReplyMAD(reply)
				}
				return w.ReplySegmented(reply)
			})
			nodes, err := collect(sa.Table[wire.NodeRecord](t.Context(), client))
			if len(nodes) != c.records || !errors.Is(err, c.err) || c.records > 0 && nodes[c.records-1].LID != 7 {
				t.Errorf("got %d records and %v", len(nodes), err)
			}
		})
	}
}

// firstSegmentOnly loses every later segment on its way in.
type firstSegmentOnly struct{ mad.Transport }

func (f firstSegmentOnly) Recv(packets []mad.Packet) (int, error) {
	for {
		if n, err := f.Transport.Recv(packets[:1]); err != nil || rmpp.ParseHeader(packets[0].Data).Segment <= 1 {
			return n, err
		}
	}
}

func TestRecordsComeAsSegmentsArriveAndAShortTableIsAnError(t *testing.T) {
	served(t, newStar(10), func(t *testing.T, b *bench, _ *sa.Client) {
		service := madtest.NewService(t, firstSegmentOnly{b.network.Attach(clientLID)}, mad.Config{})
		paths, err := collect(sa.Table[wire.PathRecord](t.Context(), newClient(t, service, 0)))
		if len(paths) != 3 || !errors.Is(err, rmpp.StatusTooManyRetries) || !strings.Contains(err.Error(), "after 3 records") {
			t.Errorf("got %d paths and %v", len(paths), err)
		}
	})
}

func TestAnAnswerWithAnotherAttributeIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fakeSA(t, func(w mad.Responder, r mad.Request) error {
			h, reply := r.Header, make([]byte, 56+112)
			h.Attr = wire.AttrLinkRecord
			h.Put(reply)
			(&wire.SAHeader{AttributeOffset: 112 / 8}).Put(reply[wire.SAHeaderOffset:])
			if h.Method == mad.GetTable {
				return w.ReplySegmented(reply)
			}
			return w.ReplyMAD(reply)
		})
		_, one := sa.Get[wire.NodeRecord](t.Context(), client)
		nodes, many := collect(sa.Table[wire.NodeRecord](t.Context(), client))
		if !errors.Is(one, mad.ErrMalformed) || !errors.Is(many, mad.ErrMalformed) || len(nodes) != 0 {
			t.Errorf("got %d nodes, and errors %v and %v", len(nodes), one, many)
		}
	})
}
