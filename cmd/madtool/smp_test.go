package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
)

// lidRoutedSMPsLost sends every LID-routed SMP to a LID that nobody has, and counts the directed ones.
type lidRoutedSMPsLost struct {
	mad.Transport
	directed *int
}

func (l lidRoutedSMPsLost) Send(packets []mad.Packet) (int, error) {
	for i, p := range packets {
		switch h, _ := mad.ParseHeader(p.Data); h.Class {
		case mad.ClassSubnLID:
			p.Addr.LID = mad.MaxUnicastLID
		case mad.ClassSubnDirected:
			*l.directed++
		}
		if _, err := l.Transport.Send([]mad.Packet{p}); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

func TestALIDNeedsNeitherLIDRoutedSMPsNorASweep(t *testing.T) {
	for _, args := range []string{"smp nodedesc 3", "trace 1 3"} {
		synctest.Test(t, func(t *testing.T) {
			var stdout, stderr strings.Builder
			var directed int
			a := cli.New(&stdout, &stderr)
			a.Wrappers = append(a.Wrappers, func(inner mad.Transport) mad.Transport { return lidRoutedSMPsLost{inner, &directed} })
			status := a.Execute(t.Context(), rootCommand(a), strings.Fields("--sim demo "+args))
			// A sweep would ask each of the 42 nodes several times.
			if status != cli.ExitOK || !strings.Contains(stdout.String(), "gpu01 mlx5_0") || directed > 42 {
				t.Errorf("%s: status %d after %d directed SMPs\n%s%s", args, status, directed, &stdout, &stderr)
			}
			if noted := strings.Contains(stderr.String(), "directed route 0,1,1"); noted != strings.HasPrefix(args, "smp") {
				t.Errorf("%s: stderr is %q", args, &stderr)
			}
		})
	}
}
