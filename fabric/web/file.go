package web

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/internal/traffic"
)

const (
	// maxDetails bounds the bytes of a saved page beyond its first screen, before they are packed.
	maxDetails = 96 << 20
	// maxRoutedHosts is the most hosts whose routes a saved page has. Their pairs grow by the square.
	maxRoutedHosts = 16
)

// WriteHTML writes the page for s, with the verdict of [analysis.Check] on it, as one file that needs no server.
//
// The file has the findings, the map, and every switch, host and cable of a fabric of some 5,000 nodes.
// Of a larger one it has those with findings first. It has routes only if s has at most 16 hosts.
// The page says so when it lacks something.
func WriteHTML(w io.Writer, s *snapshot.Snapshot, report analysis.Report) error {
	state := monitor.Still(s, report)
	v := newView(state)
	status, err := json.Marshal(statusOf(state, "", time.Now()))
	if err != nil {
		return err
	}
	answers := map[string]json.RawMessage{"api/status": status}
	for _, name := range []string{"overview", "map", "timeline"} {
		if answers[apiPath(name, nil)], err = v.encode(name, nil); err != nil {
			return err
		}
	}
	page, err := inline(answers, v.packDetails(maxDetails))
	if err == nil {
		_, err = io.WriteString(w, page)
	}
	return err
}

// packDetails returns a gzipped JSON object of answers by path. It stops once it has passed limit bytes.
func (v *view) packDetails(limit int) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	done, separator := map[string]bool{}, ""
	fmt.Fprint(w, "{")
	for name, query := range v.details() {
		path := apiPath(name, query)
		if done[path] {
			continue
		}
		done[path] = true
		body, err := v.encode(name, query)
		if err != nil {
			continue // such as a search for a name that is no valid hostlist
		}
		n, _ := fmt.Fprintf(w, `%s"%s":%s`, separator, path, body) // a buffer takes everything, and a path needs no escapes
		if separator, limit = ",", limit-n; limit < 0 {
			break
		}
	}
	fmt.Fprint(w, "}")
	_ = w.Close()
	return packed.Bytes()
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
		for _, p := range v.portsLinkedFirst() {
			if !cable(p) {
				return
			}
		}
		for _, names := range v.savedRoutes() {
			if !yield("route", url.Values{"hosts": {names}}) {
				return
			}
		}
	}
}

func (v *view) portsLinkedFirst() []*snapshot.Port {
	spare := slices.DeleteFunc(slices.Collect(v.snapshot.Ports()), func(p *snapshot.Port) bool { return p.Peer != nil })
	return append(traffic.Linked(v.snapshot), spare...)
}

// savedRoutes names each pair of hosts, each group and all together, as the page's links do.
func (v *view) savedRoutes() (names []string) {
	if len(v.layout.Hosts) > maxRoutedHosts {
		return nil
	}
	var all []string
	groups := map[*hosts.Group][]string{}
	for _, a := range v.layout.Hosts {
		all, groups[a.Group] = append(all, a.Name), append(groups[a.Group], a.Name)
		for _, b := range v.layout.Hosts {
			names = append(names, a.Name+","+b.Name)
		}
	}
	for _, group := range v.layout.Groups {
		names = append(names, hosts.Fold(groups[group]))
	}
	return append(names, hosts.Fold(all))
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
