package smpcmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/linkctl"
	"github.com/madstack/madstack/mad/wire"
)

// noteSteps comes before the first write, so that a run that is cut short has said what it was about.
func (c *linkChange) noteSteps(a *cli.App, plan *linkctl.Plan) {
	if len(plan.Steps) == 1 && plan.Steps[0].Port == plan.Steps[0].Named {
		return // the command line has said it
	}
	verb := "about to"
	if c.dryRun {
		verb = "would"
	}
	for _, step := range plan.Steps {
		name := linkctl.Name(step.Port)
		switch {
		case step.Needless && c.action == linkctl.Disable:
			a.Notef("%s is disabled already", name)
		case step.Needless:
			a.Notef("%s is not disabled", name)
		case step.Port != step.Named:
			a.Notef("%s %s %s, the end of the cable to %s that stays in reach", verb, c.action, name, linkctl.Name(step.Named))
		case step.Port.Peer != nil:
			a.Notef("%s %s %s, the cable to %s", verb, c.action, name, linkctl.Name(step.Port.Peer))
		default:
			a.Notef("%s %s %s", verb, c.action, name)
		}
	}
}

func printLosses(a *cli.App, losses []linkctl.Loss) error {
	if len(losses) == 0 {
		a.Notef("no host is known to lose anything")
	}
	layout := output.Layout[linkctl.Loss]{Columns: []output.Column[linkctl.Loss]{
		output.Text("hosts", func(l linkctl.Loss) string { return l.Hosts }),
		output.Text("lose", func(l linkctl.Loss) string { return l.What }),
		output.Bool("cut_off", func(l linkctl.Loss) bool { return l.CutOff }),
	}}
	layout.Brief = layout.Pick("hosts", "lose")
	_, err := cli.PrintRows(a, layout, output.Slice(losses))
	return err
}

func (c *linkChange) printResults(a *cli.App, resolver *hosts.Resolver, results []linkctl.Result) error {
	var undo []string
	failed, written, moved := 0, 0, false
	for _, r := range results {
		if r.Written {
			written, moved = written+1, moved || r.Port != r.Named
			undo = append(undo, argumentFor(resolver, r.Port))
		}
		if r.Err != nil {
			failed++
			a.Notef("%s %v", linkctl.Name(r.Port), r.Err)
		}
	}
	_, err := cli.PrintRows(a, resultLayout(), output.Slice(results))
	if c.action == linkctl.Disable && moved {
		slices.Reverse(undo)
		a.Notef("to undo: madtool link enable %s", strings.Join(undo, " "))
	}
	if failed == 0 {
		return err
	}
	status := cli.ExitPartial
	if written == 0 && failed == len(results) {
		status = cli.ExitFailed
	}
	return errors.Join(err, cli.WithStatus(status, fmt.Errorf("%d of %d links are not as they should be", failed, len(results))))
}

// argumentFor returns a name for p that means nothing else, to the resolver or to a shell.
func argumentFor(resolver *hosts.Resolver, p *snapshot.Port) string {
	name := linkctl.Name(p)
	matches, err := resolver.Resolve(name)
	if err == nil && len(matches) == 1 && matches[0].Port == p && hosts.Fold([]string{name}) == name && name[0] != '-' {
		return name
	}
	return fmt.Sprintf("%v/%d", p.Node.Info.NodeGUID, p.Number)
}

func disabledPortsHint(s *snapshot.Snapshot) string {
	const most = 10
	var names []string
	for p := range s.Ports() {
		if p.Info != nil && p.Info.PhysState == wire.PhysDisabled {
			names = append(names, linkctl.Name(p))
		}
	}
	if len(names) == 0 {
		return "No port in reach is disabled. An adapter that was disabled at its own end must be enabled on its host."
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return "A node behind a disabled port is out of sight, so name that port. These are disabled: " + strings.Join(names, ", ")
}

func resultLayout() output.Layout[linkctl.Result] {
	type result = linkctl.Result
	// These are blank where the port is not known.
	of := func(port func(result) *snapshot.Port, name string, kind output.Kind, text func(*snapshot.Port) string) output.Column[result] {
		return output.Column[result]{Name: name, Kind: kind, Append: func(dst []byte, r result) []byte {
			if p := port(r); p != nil {
				return append(dst, text(p)...)
			}
			return dst
		}}
	}
	now, peer := func(r result) *snapshot.Port { return r.Now }, func(r result) *snapshot.Port { return r.Port.Peer }
	layout := output.Layout[result]{Columns: []output.Column[result]{
		output.Text("name", func(r result) string { return r.Port.Node.Name() }),
		output.Text("node_guid", func(r result) string { return r.Port.Node.Info.NodeGUID.String() }),
		output.Uint("port", func(r result) uint8 { return r.Port.Number }),
		of(peer, "peer_name", output.KindText, func(p *snapshot.Port) string { return p.Node.Name() }),
		of(peer, "peer_port", output.KindLiteral, func(p *snapshot.Port) string { return strconv.Itoa(int(p.Number)) }),
		output.Text("was", func(r result) string { return linkctl.Condition(r.Port) }),
		of(now, "state", output.KindText, func(p *snapshot.Port) string { return p.State.String() }),
		of(now, "phys_state", output.KindText, func(p *snapshot.Port) string { return p.Info.PhysState.String() }),
		of(now, "rate", output.KindText, func(p *snapshot.Port) string { return cli.RateOrBlank(p.Rate) }),
		output.Bool("written", func(r result) bool { return r.Written }),
		output.Text("error", func(r result) string {
			if r.Err == nil {
				return ""
			}
			return r.Err.Error()
		}),
	}}
	layout.Brief = layout.Pick("name", "port", "peer_name", "was", "state", "phys_state", "rate")
	return layout
}
