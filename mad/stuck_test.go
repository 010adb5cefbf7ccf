package mad_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
)

var waysToSend = map[string]func(context.Context, *mad.Service) error{
	"Do": func(ctx context.Context, s *mad.Service) error {
		_, err := s.Do(ctx, server, request(mad.Get), nil)
		return err
	},
	"long Do": func(ctx context.Context, s *mad.Service) error {
		_, err := s.Do(ctx, server, request(mad.GetMulti, pattern(900)...), nil)
		return err
	},
	"Send": func(ctx context.Context, s *mad.Service) error { return s.Send(ctx, server, request(mad.Send)) },
	"Stream": func(ctx context.Context, s *mad.Service) error {
		stream := s.Stream(ctx, server, request(mad.GetTable), nil)
		defer stream.Close()
		_, err := io.ReadAll(stream)
		return err
	},
	"Pipeline": func(ctx context.Context, s *mad.Service) error {
		p := mad.NewPipeline[int](s, mad.PipelineConfig{})
		defer p.Close()
		p.Submit(server, request(mad.Get), 0)
		p.Submit(server, request(mad.Get), 1)
		result, _ := p.Next(ctx)
		return result.Err
	},
}

func TestEveryWaitEndsOnTimeWhileTheLinkTakesNothing(t *testing.T) {
	for name, send := range waysToSend {
		scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
			defer link.hold()()
			expect := func(ctx context.Context, want error, after time.Duration) {
				t.Helper()
				began := time.Now()
				if err := send(ctx, s); !errors.Is(err, want) || time.Since(began) != after {
					t.Errorf("%s: %v after %v, want %v after %v", name, err, time.Since(began), want, after)
				}
			}
			// The first is in the transport's hands, and the others queue behind it.
			for range 2 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				expect(ctx, context.DeadlineExceeded, time.Millisecond)
				cancel()
			}
			expect(t.Context(), mad.ErrTimeout, 4*time.Second)
			time.AfterFunc(time.Millisecond, func() { _ = s.Close() }) // the clean-up checks it
			expect(t.Context(), mad.ErrClosed, time.Millisecond)
		})
	}
}

func TestARequestThatTheTransportHoldsTimesOutWithoutACopy(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		release := link.hold()
		_, err := s.Do(t.Context(), server, request(mad.Set), nil)
		if !errors.Is(err, mad.ErrTimeout) || !strings.Contains(err.Error(), "the local port takes no packets") {
			t.Errorf("error is %v", err)
		}
		// The next call reuses the memory of the first, and must not be taken for sent.
		next := start(t, s, request(mad.Get))
		held := link.takeOne()
		release()
		link.deliver(answer(held, 0, 1), answer(link.takeOne(), 0, 2))
		next.expectData(t, 2)
		expectIdle(t, s)
	})
}

func TestASendBehindAFullLinkIsCancelledAtOnceAndNeverSent(t *testing.T) {
	scripted(t, mad.Config{}, func(t *testing.T, s *mad.Service, link *script) {
		release := link.hold()
		first := start(t, s, request(mad.Get))
		sent := link.takeOne()
		second := start(t, s, request(mad.Get))
		synctest.Wait()
		second.cancel()
		second.expectError(t, context.Canceled)
		link.deliver(answer(sent, 0, 1))
		first.expectData(t, 1)
		release()
		if late := link.take(); len(late) > 0 {
			t.Error("the cancelled request was sent")
		}
	})
}

// A slowLink takes its time over each batch, and may then refuse its first packet.
type slowLink struct {
	*script
	delay   time.Duration
	refusal error
}

func (l *slowLink) Send(packets []mad.Packet) (int, error) {
	time.Sleep(l.delay)
	if err := l.refusal; err != nil {
		l.refusal = nil
		return 0, err
	}
	return l.script.Send(packets)
}

func TestALinkThatMovesTimesNoQueuedRequestOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := mad.NewService(&slowLink{script: newScript(t), delay: 900 * time.Millisecond}, mad.Config{Tries: 1})
		defer s.Close()
		errs := make(chan error)
		for range 500 {
			go func() { errs <- s.Send(t.Context(), server, request(mad.Send)) }()
		}
		for range 500 {
			if err := <-errs; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestRequestsThatEndedBehindARefusedOneAreNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &slowLink{newScript(t), 5 * time.Second, errors.New("the link gave up")}
		s := mad.NewService(link, mad.Config{})
		defer s.Close()
		if err := waysToSend["Pipeline"](t.Context(), s); !errors.Is(err, mad.ErrTimeout) {
			t.Error(err)
		}
		if time.Sleep(time.Minute); len(link.take()) > 0 {
			t.Error("a request left after its call had timed out")
		}
	})
}

func TestCloseGivesUpOnATransportThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := newScript(t)
		s := mad.NewService(link, mad.Config{})
		defer link.hold()()
		call := start(t, s, request(mad.Get))
		link.takeOne()
		began := time.Now()
		if err := s.Close(); !errors.Is(err, mad.ErrTimeout) || time.Since(began) != 2250*time.Millisecond {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		call.expectError(t, mad.ErrClosed)
	})
}
