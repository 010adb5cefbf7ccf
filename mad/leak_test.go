package mad_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

var echoAddr = mad.Addr{LID: 1, QP: 1}

func saGet(attr mad.AttrID) []byte {
	request := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Get, Attr: attr}.Put(request)
	return request
}

// reportOf runs use on a client of an agent that answers every SA Get, and returns what Close then reports.
func reportOf(t *testing.T, stacks string, use func(*testing.T, *mad.Service)) (report *mad.LeakReport) {
	t.Setenv("MADSTACK_LEAK_STACKS", stacks)
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Get)}
		echo := func(w mad.Responder, _ mad.Request) error { return w.Reply(nil) }
		if _, err := madtest.NewService(t, network.Attach(1), mad.Config{}).Handle(route, echo); err != nil {
			t.Fatal(err)
		}
		s := mad.NewService(network.Attach(2), mad.Config{})
		use(t, s)
		time.Sleep(time.Second / 2)
		report, _ = errors.AsType[*mad.LeakReport](s.Close())
	})
	return report
}

// here returns its caller's line as a report shows it.
func here() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d in ", file, line)
}

func expectInOrder(t *testing.T, report *mad.LeakReport, parts ...string) {
	t.Helper()
	if report == nil {
		t.Fatal("no leak was reported")
	}
	rest := report.Error()
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("the report lacks %q at its place:\n%v", part, report)
		}
	}
}

// wrapped leaks a response from under some wrappers, and returns its last argument.
func wrapped(t *testing.T, s *mad.Service, wrappers int, attr mad.AttrID, line string) string {
	if wrappers > 1 {
		return wrapped(t, s, wrappers-1, attr, line)
	}
	if _, err := s.Do(t.Context(), echoAddr, saGet(attr), nil); err != nil {
		t.Error(err)
	}
	return line
}

func TestOneLeakAmongAHundredShowsBehindWrappers(t *testing.T) {
	for _, wrappers := range []int{1, 3, 9} {
		var many, one string
		report := reportOf(t, "1", func(t *testing.T, s *mad.Service) {
			for range 100 {
				many = wrapped(t, s, wrappers, wire.AttrPathRecord, here())
				time.Sleep(time.Second)
			}
			one = wrapped(t, s, wrappers, wire.AttrPathRecord, here())
		})
		expectInOrder(t, report, "buffers: 101\n", "SA GetResp PathRecord (0x0035): 100 held for 1.5s to 1m41s",
			"Release the Buf that Service.Do returned", many, ": 1 held for 500ms", one)
		if text := report.Error(); strings.Count(text, many) != 1 || strings.Contains(text, "Stacks are off") {
			t.Errorf("the report is:\n%s", text)
		}
		report.Leaks = report.Leaks[100:]
		expectInOrder(t, report, "buffers: 1\n", one)
	}
}

func TestEveryStackIsListedButNotEveryKind(t *testing.T) {
	report := reportOf(t, "1", func(t *testing.T, s *mad.Service) {
		for i := range 30 {
			wrapped(t, s, 1, mad.AttrID(0x100+i), "")
		}
		for wrappers := range 8 {
			wrapped(t, s, 1+wrappers, wire.AttrClassPortInfo, "")
		}
	})
	expectInOrder(t, report, "attribute 0x0100", "and 10 of other kinds")
	if n := strings.Count(report.Error(), "ClassPortInfo"); n != 8 {
		t.Errorf("%d of 8 stacks are listed:\n%v", n, report)
	}
}

func TestTheReportSaysWhatToClose(t *testing.T) {
	pipeline := func(s *mad.Service) (*mad.Pipeline[int], string) {
		p, line := mad.NewPipeline[int](s, mad.PipelineConfig{}), here()
		for i := range 5 {
			p.Submit(echoAddr, saGet(wire.AttrNodeRecord), i)
		}
		return p, line
	}
	for name, c := range map[string]struct {
		leak                 func(*testing.T, *mad.Service) string
		count, advice, entry string
	}{
		"pipeline": {func(t *testing.T, s *mad.Service) string {
			p, line := pipeline(s)
			first, _ := p.Next(t.Context())
			time.Sleep(time.Millisecond)
			second, _ := p.Next(t.Context())
			first.Response.Release()
			second.Response.Release()
			return line
		}, "buffers: 3\n", "Close the Pipeline", "NewPipeline"},
		"result": {func(t *testing.T, s *mad.Service) string {
			p, _ := pipeline(s)
			defer p.Close()
			kept := func(mad.Result[int], bool) string { return "" }
			return kept(p.Next(t.Context())) + here()
		}, "buffers: 1\n", "Release the Buf", "Pipeline.Next"},
		"a call after a stream": {func(t *testing.T, s *mad.Service) string {
			_ = s.Stream(t.Context(), echoAddr, saGet(wire.AttrPathRecord), nil).Close()
			return wrapped(t, s, 1, wire.AttrNodeRecord, here())
		}, "buffers: 1\n", "Release the Buf", "Service.Do"},
	} {
		t.Run(name, func(t *testing.T) {
			var line string
			use := func(t *testing.T, s *mad.Service) { line = c.leak(t, s) }
			report := reportOf(t, "1", use)
			expectInOrder(t, report, c.count, "NodeRecord", c.advice+" that "+c.entry+" returned", line)
			if site := report.Leaks[0].Site; !strings.Contains(site, "leak_test.go:") {
				t.Errorf("the site is %q", site)
			}
			expectInOrder(t, reportOf(t, "0", use), c.count, "NodeRecord", c.advice+" before", "MADSTACK_LEAK_STACKS=1")
		})
	}
}

func TestCloseFreesAStreamWithoutALeak(t *testing.T) {
	for name, use := range map[string]func(*testing.T, *mad.Service){
		"pending": func(t *testing.T, s *mad.Service) {
			s.Stream(t.Context(), mad.Addr{LID: 9, QP: 1}, saGet(wire.AttrNodeRecord), nil)
		},
		"unread": func(t *testing.T, s *mad.Service) {
			s.Stream(t.Context(), echoAddr, saGet(wire.AttrNodeRecord), nil)
			time.Sleep(time.Millisecond)
		},
		"half read": func(t *testing.T, s *mad.Service) {
			_, _ = io.CopyN(io.Discard, s.Stream(t.Context(), echoAddr, saGet(wire.AttrNodeRecord), nil), 1)
		},
		"read to its end": func(t *testing.T, s *mad.Service) {
			_, _ = io.Copy(io.Discard, s.Stream(t.Context(), echoAddr, saGet(wire.AttrNodeRecord), nil))
		},
	} {
		if report := reportOf(t, "1", use); report != nil {
			t.Errorf("%s: %v", name, report)
		}
	}
}

func TestAReportOfHeldBuffersNamesEveryAttribute(t *testing.T) {
	for _, class := range []mad.Class{mad.ClassSubnLID, mad.ClassSubnDirected, mad.ClassSA, mad.ClassPerf, mad.ClassCM, 0x30} {
		for _, d := range wire.All() {
			want := "attribute " + d.ID.String()
			if known, ok := wire.Lookup(class, d.ID); ok {
				want = " " + known.Name + " ("
			}
			expectInOrder(t, &mad.LeakReport{Leaks: []mad.Leak{{Class: class, Attr: d.ID, Site: "a.go:1"}}}, want, "a.go:1")
		}
	}
}
