package web

import (
	"encoding/json"
	"io"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
)

// maxDetails bounds the bytes of a saved page beyond its first screen, so that it can be attached to a ticket.
const maxDetails = 8 << 20

// WriteHTML writes the page for s, with the verdict of [analysis.Check] on it, as one file that needs no server.
//
// The file has the findings, the map and up to 8 MiB of details: first the cables, switches and hosts
// that have findings, the gravest first, and then the others. The page says so when it lacks something.
func WriteHTML(w io.Writer, s *snapshot.Snapshot, report analysis.Report) error {
	state := monitor.Still(s, report)
	v := newView(state)
	status, err := json.Marshal(statusOf(&source{state: func() *monitor.State { return state }}, time.Now()))
	if err != nil {
		return err
	}
	answers := map[string]json.RawMessage{"api/status": status}
	for _, name := range []string{"overview", "map", "timeline"} {
		if endpoints[name] == nil {
			continue
		}
		if answers[apiPath(name, nil)], err = v.encode(name, nil); err != nil {
			return err
		}
	}
	size := 0
	for name, query := range v.details() {
		path := apiPath(name, query)
		if answers[path] != nil || endpoints[name] == nil {
			continue
		}
		// What has no answer, such as a route with no tables, is left out.
		if body, err := v.encode(name, query); err == nil {
			answers[path] = body
			size += len(path) + len(body)
		}
		if size > maxDetails {
			break
		}
	}
	page, err := inline(answers)
	if err == nil {
		_, err = io.WriteString(w, page)
	}
	return err
}

// details yields what a reader may ask for, the most likely first, and with repeats.
func (v *view) details() iter.Seq2[string, url.Values] {
	return func(yield func(string, url.Values) bool) {
		cable := func(p *snapshot.Port) bool {
			return p == nil || yield("cable", url.Values{"guid": {p.Node.Info.NodeGUID.String()}, "port": {strconv.Itoa(int(p.Number))}})
		}
		node := func(n *snapshot.Node) bool {
			if h := v.layout.HostOf(n); h != nil {
				return yield("host", url.Values{"name": {h.Name}}) && yield("search", url.Values{"q": {h.Name}})
			}
			return !n.IsSwitch() || yield("switch", url.Values{"guid": {n.Info.NodeGUID.String()}}) && yield("search", url.Values{"q": {hosts.ShortName(n)}})
		}
		for p := range v.portsWithFindings() {
			if !cable(p) || !cable(p.Peer) || !node(p.Node) {
				return
			}
		}
		for _, n := range v.snapshot.Nodes {
			if !node(n) {
				return
			}
		}
		for p := range v.snapshot.Ports() {
			if !cable(p) {
				return
			}
		}
	}
}

// portsWithFindings yields the ports that findings name, the gravest first, and then their further ports.
func (v *view) portsWithFindings() iter.Seq[*snapshot.Port] {
	var named, others []*snapshot.Port
	for _, f := range v.report.Findings {
		named, others = append(named, f.Port, f.Peer), append(others, f.Others...)
	}
	return func(yield func(*snapshot.Port) bool) {
		for _, p := range append(named, others...) {
			if p = v.present(p); p != nil && !yield(p) {
				return
			}
		}
	}
}
