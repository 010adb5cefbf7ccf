package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/sacmd"
	"github.com/madstack/madstack/mad"
)

var errVirtual = fmt.Errorf("it is a virtual function: %w", errors.ErrUnsupported)

// A virtualPort refuses what umad refuses on a virtual function.
type virtualPort struct {
	mad.Transport
	needsGRH bool
}

func (v virtualPort) Port(ctx context.Context) (mad.Port, error) {
	port, err := v.Transport.Port(ctx)
	port.NeedsGRH = v.needsGRH
	return port, err
}

func (v virtualPort) Listen(route mad.Route) (io.Closer, error) {
	if route.Class.QP() == 0 {
		return nil, errVirtual
	}
	return v.Transport.Listen(route)
}

func (v virtualPort) Send(packets []mad.Packet) (int, error) {
	for i, p := range packets {
		if p.Addr.QP == 0 {
			return i, errVirtual
		}
		if v.needsGRH && p.Addr.GRH.GID.IsZero() {
			return i, syscall.EINVAL
		}
		if _, err := v.Transport.Send(packets[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

// runVirtual runs a command on a virtual function. The simulator drops a packet whose GID is not its receiver's.
func runVirtual(t *testing.T, needsGRH bool, line string) (*trial, cli.ExitStatus) {
	tr := new(trial)
	a := cli.New(&tr.stdout, &tr.stderr)
	a.Wrappers = append(a.Wrappers, func(t mad.Transport) mad.Transport { return virtualPort{t, needsGRH} })
	return tr, a.Execute(t.Context(), rootCommand(a), sacmd.Arguments(shellWords("madtool --node-name-map= "+line)))
}

// columns returns the named columns of each row, sorted.
func (tr *trial) columns(t *testing.T, names string) (rows []string) {
	for _, row := range tr.jsonRows(t) {
		var cells []any
		for name := range strings.FieldsSeq(names) {
			if _, ok := row[name]; !ok {
				t.Fatalf("%v has no %s", row, name)
			}
			cells = append(cells, row[name])
		}
		rows = append(rows, fmt.Sprintln(cells...))
	}
	slices.Sort(rows)
	return rows
}

// The demo's errors grow with the clock, so two runs agree only in virtual time.
func TestAVirtualFunctionSeesWhatAPhysicalPortSees(t *testing.T) {
	synctest.Test(t, compareVirtualWithPhysical)
}

func compareVirtualWithPhysical(t *testing.T) {
	const cable = "lid name port peer_name peer_port"
	for line, names := range map[string]string{
		"--sim demo discover":                            cable + " rate state node_guid",
		"--sim demo counters --errors":                   cable + " symbol_errors",
		"--sim demo check":                               "problem",
		"--sim fattree:4,2 counters":                     cable,
		"--sim fattree:4,2 counters node00003 --reset":   cable,
		"--sim fattree:4,2 counters 3 --interval 1ms":    cable,
		"--sim fattree:4,2 counters 3 1 --no-names":      "lid port",
		"--sim fattree:4,2 sa paths node00001 node00003": "slid dlid",
	} {
		physical := new(trial)
		status := physical.run(t.Context(), line+" -o json")
		want := physical.columns(t, names)
		for _, needsGRH := range []bool{false, true} {
			tr, got := runVirtual(t, needsGRH, line+" -o json")
			if got != status || len(want) == 0 {
				t.Fatalf("%s, GRH %t: exit %d, want %d and %d rows: %s", line, needsGRH, got, status, len(want), &tr.stderr)
			}
			if diff := cmp.Diff(want, tr.columns(t, names)); diff != "" {
				t.Errorf("%s, GRH %t:\n%s", line, needsGRH, diff)
			}
		}
	}
}

func TestAVirtualFunctionSaysWhatItCannotDo(t *testing.T) {
	for line, want := range map[string]struct {
		status cli.ExitStatus
		text   string
	}{
		"smp nodeinfo 0":            {cli.ExitFailed, "virtual function"},
		"smp nodeinfo 3":            {cli.ExitFailed, "virtual function"},
		"smp nodeinfo node00003":    {cli.ExitFailed, "virtual function"},
		"trace 1 3":                 {cli.ExitFailed, "virtual function"},
		"sm":                        {cli.ExitFailed, "virtual function"},
		"check":                     {cli.ExitPartial, "the check is partial"},
		"counters 999 1 --no-names": {cli.ExitFailed, "the SA gave no GID"},
	} {
		tr, status := runVirtual(t, true, "--sim fattree:4,2 "+line)
		if status != want.status || !strings.Contains(tr.stderr.String(), want.text) || strings.Contains(tr.stdout.String(), "healthy") {
			t.Errorf("%s: exit %d with %q and %q, want %+v", line, status, &tr.stdout, &tr.stderr, want)
		}
	}
}
