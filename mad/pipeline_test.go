package mad_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/madstack/madstack/mad"
)

func TestPipelineKeepsToItsWindowAndPairsResultsWithTags(t *testing.T) {
	networked(t, mad.Config{Workers: 100}, func(w mad.Responder, r mad.Request) error {
		time.Sleep(time.Millisecond)
		return echo(w, r)
	}, func(t *testing.T, client, _ *mad.Service) {
		p := mad.NewPipeline[byte](client, mad.PipelineConfig{Window: 10})
		for tag := range byte(200) {
			p.Submit(server, request(mad.Get, tag), tag)
		}
		began, seen := time.Now(), map[byte]bool{}
		for result, ok := p.Next(t.Context()); ok; result, ok = p.Next(t.Context()) {
			if result.Err != nil || result.Response.Bytes()[saOffset] != result.Tag || seen[result.Tag] {
				t.Fatalf("result is %+v", result)
			}
			seen[result.Tag] = true
			result.Response.Release()
		}
		if took := time.Since(began); len(seen) != 200 || took != 20*time.Millisecond {
			t.Errorf("%d results in %v, want 200 in 20 rounds", len(seen), took)
		}
	})
}

func TestOverdueRequestsGiveUpTheirPlace(t *testing.T) {
	networked(t, mad.Config{Tries: 2}, echo, func(t *testing.T, client, _ *mad.Service) {
		p := mad.NewPipeline[int](client, mad.PipelineConfig{Window: 2, Overdue: 10 * time.Millisecond})
		for range 20 {
			p.Submit(mad.Addr{LID: 99, QP: 1}, request(mad.Get), 0)
		}
		began := time.Now()
		for result, ok := p.Next(t.Context()); ok; result, ok = p.Next(t.Context()) {
			if !errors.Is(result.Err, mad.ErrTimeout) {
				t.Fatal(result.Err)
			}
		}
		if took := time.Since(began); took != 2090*time.Millisecond || client.Stats().Sent != 40 {
			t.Errorf("20 silent requests took %v and %d packets", took, client.Stats().Sent)
		}
	})
}

func TestCancellationCompletesEveryRequestOfAPipelineOnce(t *testing.T) {
	networked(t, mad.Config{}, echo, func(t *testing.T, client, _ *mad.Service) {
		p := mad.NewPipeline[int](client, mad.PipelineConfig{Window: 3})
		for tag := range 10 {
			p.Submit(mad.Addr{LID: 99, QP: 1}, request(mad.Get), 1<<tag)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		tags := 0
		for result, ok := p.Next(ctx); ok; result, ok = p.Next(ctx) {
			if tags += result.Tag; !errors.Is(result.Err, context.DeadlineExceeded) {
				t.Fatal(result.Err)
			}
		}
		if tags != 1<<10-1 || client.Stats().Sent != 3 {
			t.Errorf("tags %b came back, and %d packets left", tags, client.Stats().Sent)
		}
	})
}

func TestClosingAPipelineFreesWhatWasNotTaken(t *testing.T) {
	networked(t, mad.Config{}, echo, func(t *testing.T, client, _ *mad.Service) {
		p := mad.NewPipeline[int](client, mad.PipelineConfig{})
		for range 100 {
			p.Submit(server, request(mad.Get), 0)
		}
		result, _ := p.Next(t.Context())
		result.Response.Release()
		time.Sleep(time.Millisecond)
		if err := p.Close(); err != nil || p.Len() != 0 {
			t.Errorf("%d requests are left: %v", p.Len(), err)
		}
		expectHeld(t, client, 0)
	})
}
