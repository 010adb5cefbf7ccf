package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/sacmd"
	"github.com/madstack/madstack/mad/wire"
)

const saqueryOnSim = "--sim fattree:4,2 saquery "

func TestSaqueryKeepsItsOwnOptions(t *testing.T) {
	for argv, want := range map[string]string{
		"/usr/bin/saquery -t 5 -- x":             "saquery -- -t 5 -- x",
		"madtool saquery -h":                     "saquery -- -h",
		"madtool -t 9 --show-keys saquery -t 5":  "-t 9 --show-keys saquery -- -t 5",
		"madtool --host saquery saquery saquery": "--host saquery saquery -- saquery",
		"madtool --host saquery sa nodes":        "--host saquery sa nodes",
		"madtool help saquery":                   "help saquery",
	} {
		if got := strings.Join(sacmd.Arguments(strings.Fields(argv)), " "); got != want {
			t.Errorf("%s: got %q, want %q", argv, got, want)
		}
	}
}

func TestSaqueryExitStatuses(t *testing.T) {
	for _, c := range []struct {
		line   string
		status cli.ExitStatus
		stderr string
	}{
		{saqueryOnSim + "-L nobody", 0, ""},
		{saqueryOnSim + "-V", 0, "44.0"},
		{saqueryOnSim + "-c --node-name-map missing", 0, "missing"},
		{saqueryOnSim + "-h", 2, "--pkey-idx"},
		{saqueryOnSim + "PIR /1", 22, "want a LID"},
		{saqueryOnSim + "--src-to-dst 1:nobody", 64, `"nobody"`},
		{"--host nobody " + saqueryOnSim, 255, "nobody"},
	} {
		new(trial).want(t.Context(), t, c.line, c.status, c.stderr)
	}
	refused := trial{received: func(answer []byte) bool { answer[4] = 2; return true }}
	refused.want(t.Context(), t, saqueryOnSim+"-c", 5, "status")
}

func TestSaqueryRetries(t *testing.T) {
	for lost, status := range map[int]cli.ExitStatus{2: 0, 1000: 110} {
		synctest.Test(t, func(t *testing.T) {
			tr := trial{received: func([]byte) bool { lost--; return lost < 0 }}
			tr.want(t.Context(), t, saqueryOnSim+"-c", status, "")
			if printed := strings.HasPrefix(tr.stdout.String(), "SA ClassPortInfo:\n"); printed != (status == 0) {
				t.Errorf("status %d with stdout %q", status, tr.stdout.String())
			}
		})
	}
}

func TestSaquerySendsPathEndsAndKey(t *testing.T) {
	var request []byte
	tr := trial{sent: func(b []byte) {
		if request == nil && binary.BigEndian.Uint16(b[16:]) == uint16(wire.AttrPathRecord) {
			request = append(request, b...)
		}
	}}
	synctest.Test(t, func(t *testing.T) {
		tr.run(t.Context(), "--sm-key 9 "+saqueryOnSim+"--src-to-dst 0x102:0x304 --smkey 0x0102030405060708")
	})
	got := fmt.Sprintf("%x %x %x", request[36:44], request[48:56], request[96:106])
	if want := "0102030405060708 0000000000001030 0304010200000000007f"; got != want {
		t.Errorf("key, mask and record are %s, want %s", got, want)
	}
}

func TestSaqueryAppliesTheNameMapEverywhere(t *testing.T) {
	var nodes trial
	nodes.want(t.Context(), t, "--sim fattree:4,2 sa nodes -w node_type=CA -o json", cli.ExitOK, "")
	node := nodes.jsonRows(t)[1]
	path := filepath.Join(t.TempDir(), "map")
	if err := os.WriteFile(path, fmt.Appendf(nil, "%s \"mapped\"\n", node["node_guid"]), 0o600); err != nil {
		t.Fatal(err)
	}
	lid := fmt.Sprint(node["lid"])
	for line, want := range map[string]string{
		"NR " + lid: ".mapped\n", "NR mapped": ".mapped\n", "-N mapped": ".mapped\n", "--list": ` "mapped"` + "\n",
		"-O " + lid: "mapped\n", fmt.Sprint("-U ", node["port_guid"]): "mapped\n", "-l mapped": lid + "\n",
	} {
		for _, command := range []string{"--node-name-map " + path + " " + saqueryOnSim, saqueryOnSim + "--node-name-map " + path + " "} {
			var tr trial
			if tr.want(t.Context(), t, command+line, cli.ExitOK, ""); !strings.Contains(tr.stdout.String(), want) {
				t.Errorf("%s%s: want %q in %q", command, line, want, tr.stdout.String())
			}
		}
	}
}
