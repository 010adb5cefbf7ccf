package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
)

func TestSearchTakesWhatTheCommandLineTakes(t *testing.T) {
	s, err := collect.Fabric(t.Context(), simtest.Start(t, sim.Demo()).Client("mgmt01 mlx5_0"), collect.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range s.Nodes {
		if strings.HasPrefix(n.Description, "MF0;spine") {
			n.MappedName = "twin"
		}
	}
	h := showing(s)
	for q, want := range map[string]string{
		"":                          "",
		"GPU01":                     "host gpu01",
		"gpu01 mlx5_1":              "cable gpu01 mlx5_1/1",
		"gpu01:mlx5_1":              "cable gpu01 mlx5_1/1",
		"3":                         "cable gpu01 mlx5_0/1",
		"0xfc6a1c0300a44680":        "switch leaf01",
		"fc6a:1c03:00a4:4680":       "switch leaf01",
		"fe80::a088:c203:5c:e64":    "cable gpu01 mlx5_0/1",
		"0,1":                       "switch leaf01",
		"leaf04/7-8":                "cable leaf04/7; cable leaf04/8",
		"leaf04/0":                  "switch leaf04",
		"gpu[01-02],leaf02":         "host gpu01; host gpu02; switch leaf02",
		"gpu01  leaf02":             "host gpu01; switch leaf02",
		"gpu01 gpu01:mlx5_0/1":      "host gpu01",
		"stor*":                     "host storage01; host storage02; host storage03",
		"laef04":                    "missing laef04; nearest leaf04",
		"gpu01 mlx5_9":              "missing gpu01 mlx5_9; nearest gpu01 mlx5_0; nearest gpu01 mlx5_1; nearest gpu01 mlx5_2",
		"mgmt01 nowhere":            "host mgmt01; missing nowhere",
		"mgmt01,elsewhere[001-100]": "host mgmt01; missing elsewhere[001-100]",
		"twin":                      "switch twin; switch twin; ambiguous",
	} {
		result := fetchJSON[searchResult](t, h, apiPath("search", url.Values{"q": {q}}))
		var got []string
		for _, hit := range result.Hits {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s/%d", hit.Kind, hit.Name, hit.Port), "/0"))
		}
		if result.Missing != "" {
			got = append(got, "missing "+result.Missing)
		}
		for _, name := range result.Nearest {
			got = append(got, "nearest "+name)
		}
		if result.Ambiguous {
			got = append(got, "ambiguous")
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%q finds %q, want %q", q, got, want)
		}
	}
	for q, want := range map[string]string{"leaf04/99": "has no port 99", "n[1-9999999]": "limit", "gpu[01": "gpu[01"} {
		if w := request(h, apiPath("search", url.Values{"q": {q}})); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%q: status %d: %s", q, w.Code, w.Body)
		}
	}
}

func TestSearchCountsWhatItDoesNotList(t *testing.T) {
	r := fetchJSON[searchResult](t, showing(slowTree(t, 16, 8)), "api/search?q=node*")
	if len(r.Hits) != maxHits || r.More != 512-maxHits || r.Hosts != 512 || r.Hostlist != "node[00000-00511]" || r.Hits[0].Severity == 0 {
		t.Errorf("%d hits and %d more, of %d hosts %s; the first is %+v", len(r.Hits), r.More, r.Hosts, r.Hostlist, r.Hits[0])
	}
}
