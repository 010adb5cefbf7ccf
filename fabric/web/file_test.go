package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
)

// A savedPage is a file as a browser parses it.
type savedPage struct {
	elements []string // the name of each
	policy   string
	code     []string // each script and style
	modules  map[string]string
	answers  map[string]json.RawMessage
}

func unpack(t *testing.T, packed io.Reader) (text []byte) {
	t.Helper()
	r, err := gzip.NewReader(packed)
	if err == nil {
		text, err = io.ReadAll(r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func parseSaved(t *testing.T, s *snapshot.Snapshot) (page savedPage) {
	t.Helper()
	var file strings.Builder
	if err := WriteHTML(&file, s, analysis.Check(s, analysis.Config{})); err != nil {
		t.Fatal(err)
	}
	root, err := html.Parse(strings.NewReader(file.String()))
	for n := range root.Descendants() {
		if n.Type != html.ElementNode || err != nil {
			continue
		}
		attrs := map[string]string{}
		for _, a := range n.Attr {
			attrs[a.Key] = a.Val
		}
		page.elements = append(page.elements, n.Data)
		switch link := attrs["src"] + attrs["href"]; {
		case link != "" && link[0] != '#' && !strings.HasPrefix(link, "data:"):
			t.Errorf("the file needs %s", link)
		case attrs["http-equiv"] == "Content-Security-Policy" && page.code == nil:
			page.policy = attrs["content"]
		case attrs["id"] == "answers":
			err = json.Unmarshal([]byte(n.FirstChild.Data), &page.answers)
		case attrs["id"] == "packed-answers":
			err = json.Unmarshal(unpack(t, base64.NewDecoder(base64.StdEncoding, strings.NewReader(n.FirstChild.Data))), &page.answers)
		case n.Data == "script" || n.Data == "style":
			page.code = append(page.code, n.FirstChild.Data)
		}
		if attrs["type"] == "importmap" {
			err = json.Unmarshal([]byte(n.FirstChild.Data), &struct{ Imports *map[string]string }{&page.modules})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func TestTheFileNeedsNothingElseAndAllowsNothingElse(t *testing.T) {
	page := parseSaved(t, sim.Demo().Snapshot())
	if !strings.HasPrefix(page.policy, "default-src 'none';") || strings.Contains(page.policy, "unsafe") || strings.Count(page.policy, "sha256-") != len(page.code) {
		t.Errorf("the policy for %d scripts and styles is %q", len(page.code), page.policy)
	}
	for _, code := range page.code {
		if sum := sha256.Sum256([]byte(code)); !strings.Contains(page.policy, base64.StdEncoding.EncodeToString(sum[:])) {
			t.Errorf("the policy forbids %.80q", code)
		}
		if strings.Contains(code, "@import") {
			t.Errorf("%.80q needs another stylesheet", code)
		}
	}
	imports, found := regexp.MustCompile(`(?m)(?:^import |^(?:import|export|\}).* from |^[^*/]*\bimport\()["'](.*?)["']`), 0
	for name, address := range page.modules {
		source, err := base64.StdEncoding.DecodeString(address[strings.Index(address, ",")+1:])
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range imports.FindAllStringSubmatch(string(source), -1) {
			if found++; page.modules[match[1]] == "" {
				t.Errorf("%s imports %s, which the file lacks", name, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("no module imports another")
	}
}

func TestTheFileHasTheServersAnswers(t *testing.T) {
	s := sim.Demo().Snapshot()
	page, h := parseSaved(t, s), showing(s)
	for _, path := range []string{
		"api/overview", "api/map", "api/timeline", "api/host?name=gpu06", "api/search?q=leaf01", "api/route?hosts=gpu06%2Cgpu01", "api/route?hosts=gpu%5B01-08%5D",
		"api/switch?guid=0xfc6a1c0300a44680", "api/cable?guid=0xfc6a1c0300a44680&port=1", "api/cable?guid=0xfc6a1c0300a44680&port=64",
	} {
		if got, want := string(page.answers[path]), request(h, path).Body.String(); got != want {
			t.Errorf("%s is %.200q in the file, and %.200q when served", path, got, want)
		}
	}
}

func TestNamesStayTextInTheFile(t *testing.T) {
	s := sim.Demo().Snapshot()
	plain := parseSaved(t, s)
	const name = `</script><img/src=x><!--<script>$1*~"'&amp;`
	for _, n := range s.Nodes {
		n.Description = name + n.Description + "\x00\xff\u2028"
	}
	page := parseSaved(t, s)
	if strings.Join(page.elements, " ") != strings.Join(plain.elements, " ") || page.policy != plain.policy {
		t.Errorf("the names changed the page's elements to %v", page.elements)
	}
	var result searchResult
	err := json.Unmarshal(page.answers[apiPath("search", url.Values{"q": {name + "gpu01"}})], &result)
	if err != nil || len(result.Hits) != 1 || result.Hits[0].Name != name+"gpu01" {
		t.Errorf("the host came back as %+v: %v", result, err)
	}
}

func TestAFullFileKeepsWhatHasFindings(t *testing.T) {
	s := sim.Demo().Snapshot()
	last := s.Nodes[len(s.Nodes)-1].Port(1)
	v := newView(monitor.Still(s, analysis.Report{Findings: []analysis.Finding{{Problem: analysis.SlowLink, Severity: analysis.Warning, Port: last}}}))
	var answers map[string]json.RawMessage
	if err := json.Unmarshal(unpack(t, bytes.NewReader(v.packDetails(1))), &answers); err != nil {
		t.Fatal(err)
	}
	if len(answers) != 1 || answers["api/cable?guid="+last.Node.Info.NodeGUID.String()+"&port=1"] == nil {
		t.Errorf("it has %d answers: %.300s", len(answers), answers)
	}
}
