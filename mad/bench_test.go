package mad_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

func benchClient(b *testing.B, handler mad.Handler) *mad.Service {
	var network madtest.Network
	client, responder := mad.NewService(network.Attach(2), mad.Config{}), mad.NewService(network.Attach(1), mad.Config{})
	b.Cleanup(func() {
		if err := errors.Join(client.Close(), responder.Close()); err != nil {
			b.Error(err)
		}
	})
	if _, err := responder.Handle(saRoute, handler); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	return client
}

func BenchmarkDo(b *testing.B) {
	client, get := benchClient(b, echo), request(mad.Get)
	for b.Loop() {
		response, err := client.Do(b.Context(), server, get, nil)
		if err != nil {
			b.Fatal(err)
		}
		response.Release()
	}
}

func BenchmarkPipeline(b *testing.B) {
	p, get := mad.NewPipeline[int](benchClient(b, echo), mad.PipelineConfig{Window: 256}), request(mad.Get)
	defer p.Close()
	for b.Loop() {
		for p.Len() < 2*p.Window() {
			p.Submit(server, get, 0)
		}
		result, _ := p.Next(b.Context())
		if result.Err != nil {
			b.Fatal(result.Err)
		}
		result.Response.Release()
	}
}

// BenchmarkTransfer moves one table of 16 MB, which is 83,887 segments.
func BenchmarkTransfer(b *testing.B) {
	table, replies := request(mad.GetTableResp, pattern(16<<20)...), make(chan []byte, 1)
	client := benchClient(b, func(w mad.Responder, _ mad.Request) error { return w.ReplySegmented(<-replies) })
	b.SetBytes(int64(len(table)))
	for b.Loop() {
		b.StopTimer()
		replies <- slices.Clone(table)
		b.StartTimer()
		stream := client.Stream(b.Context(), server, request(mad.GetTable), nil)
		if n, err := io.Copy(io.Discard, stream); errors.Join(err, stream.Close()) != nil || n != int64(len(table)) {
			b.Fatal(n, err)
		}
	}
}
