package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad/wire"
)

func TestDiscoverNamesBothEndsOfEveryCable(t *testing.T) {
	var tr trial
	tr.want(t.Context(), t, "-o json --sim demo discover", cli.ExitOK, "")
	rows := tr.jsonRows(t)
	if len(rows) != 2*(36+32) {
		t.Fatalf("%d rows", len(rows))
	}
	for key, want := range map[string]any{
		"name": "mgmt01 mlx5_0", "port": 1.0, "lid": 1.0, "rate": "4x NDR", "state": "Active",
		"peer_name": "MF0;leaf01:MQM9700/U1", "peer_port": 32.0, "peer_lid": 2.0, "peer_node_guid": "0xfc6a1c0300a44680",
	} {
		if rows[0][key] != want {
			t.Errorf("%s is %v, want %v", key, rows[0][key], want)
		}
	}
	new(trial).want(t.Context(), t, "--sim demo discover -o png", cli.ExitUsage, "csv, topo, dot")
}

func TestDiscoverSavesWhatAnswers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved.topo")
	synctest.Test(t, func(t *testing.T) {
		const smpData, gpu01 = 64, 0xa088c203005c0e64
		partial := trial{received: func(answer []byte) bool {
			var info wire.NodeInfo
			return !isAbout(answer, wire.AttrNodeInfo) || info.Decode(answer[smpData:]) != nil || info.NodeGUID != gpu01
		}}
		partial.want(t.Context(), t, "--sim demo discover -o topo", cli.ExitPartial, `port 1 of "MF0;leaf01:MQM9700/U1"`)
		if err := os.WriteFile(path, []byte(partial.stdout.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		var again trial
		again.want(t.Context(), t, "discover -o topo --sim "+path, cli.ExitOK, "")
		want := strings.Replace(partial.stdout.String(), "# Port 1 has a link, but the node behind it is missing\n", "", 1)
		if got := again.stdout.String(); got != want || strings.Count(got, "vendid=") != 41 {
			t.Errorf("got\n%s\nwant 41 nodes, as in\n%s", got, want)
		}
	})
}
