package analysis_test

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/internal/textfile"
)

const planHeader = "switch,port,peer,peer_port,rate\n"

func readPlanText(text string) (*analysis.Plan, error) {
	return analysis.ReadPlan(strings.NewReader(text), "plan.csv")
}

func TestAPlanReadsAsASpreadsheetSavesIt(t *testing.T) {
	const clean = planHeader + "leaf01,7,gpu01 mlx5_0,1,4xNDR\nleaf01,8,,,\n"
	tabs := "Note\tSwitch\tPort\tPeer\tPeer port\tRate\r\n\tleaf01\t7\tgpu01 mlx5_0\t1\tNDR\r\n\tleaf01\t8\t\t\t\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tabs)
	want, readErr := readPlanText(clean)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"mark and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"lone CR":       strings.ReplaceAll(clean, "\n", "\r"),
		"tabs":          tabs,
		"UTF-16":        utf16,
		"semicolons":    "switch;port;peer;peer_port;rate\nleaf01;7,0;gpu01 mlx5_0;1,00;4x ndr\nleaf01;8",
		"quotes":        "\"PEER_PORT\",\"a,b\",\"Peer\",port,switch,rate\n1.0,\"5\"\" long\", \"gpu01 mlx5_0 \",7.0,leaf01\u00a0,\"4xNDR\"  \n,,,8,leaf01\n",
		"rows to skip":  clean + "\n,,,,\n \n#leaf01,9,gpu02,1\n" + planHeader,
		"labels":        "label," + planHeader + "#1,leaf01,7,gpu01 mlx5_0,1,4xNDR\n#2,leaf01,8\ntotal: 2\n",
	} {
		if got, err := readPlanText(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: read %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestABadPlanNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "plan.csv: no header",
		planHeader:                     "plan.csv: the plan has no rows",
		"Hall 2\n\nswitch,port,peer\n": "plan.csv:3: the header lacks the column peer_port",
		"port," + planHeader:           "plan.csv:1: the header has the column port twice",
		"sep=,\n" + planHeader + "a,1,b,1,,\"two\nlines\"\na,7.5,b,1": `plan.csv:5: port is "7.5"`,
		planHeader + "a,0,b,1":              `plan.csv:2: port is "0"`,
		planHeader + "a,1,b,255":            `plan.csv:2: peer_port is "255"`,
		planHeader + ",1,b,1":               "plan.csv:2: switch is empty",
		planHeader + "a,1,b":                "plan.csv:2: peer_port is empty",
		planHeader + "a,1,b,1,fast":         `plan.csv:2: rate is "fast"`,
		planHeader + "a,1,A,1":              `plan.csv:2: "a" port 1 is cabled to itself`,
		planHeader + "a,1,\"b,1\na,2,c,1\n": `plan.csv:2: extraneous or missing "`,
		planHeader + "a,1,b,1\n\nA,1,c,1":   `plan.csv:4: "A" port 1 leads to "c" port 1 here, but to "b" port 1 on line 2`,
		planHeader + "a,1,b,1\nb,1,a,2":     `plan.csv:2: "b" port 1 leads to "a" port 1 here, but to "a" port 2 on line 3`,
		planHeader + "a,1,b\x00,1":          "plan.csv:2: not a text file",
	} {
		if _, err := readPlanText(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// endlessRows gives one row for ever.
type endlessRows string

func (row endlessRows) Read(p []byte) (int, error) { return copy(p, row), nil }

func TestAnEndlessPlanIsRefused(t *testing.T) {
	_, err := analysis.ReadPlan(io.MultiReader(strings.NewReader(planHeader), endlessRows("\n")), "plan.csv")
	if !errors.Is(err, textfile.ErrTooLarge) {
		t.Errorf("got %v, want %v", err, textfile.ErrTooLarge)
	}
}

func TestAPlanJudgesOnlyItsOwnSwitches(t *testing.T) {
	const uplinks = "leaf0-0,3,spine0-0,1\nleaf0-0,4,spine0-1,1\n"
	const first = "leaf0-0,1,node00000,1\n"
	s := newQuietTree(t, 4, 0).Snapshot
	for p := range s.Ports() {
		p.Counters = nil
	}
	for rows, want := range map[string][]string{
		first + "LEAF0-0,2,node00001,1,400G\nnode00001,1,leaf0-0,2\n": {""},
		"leaf0-0,2,node00000,1\nleaf0-0,1,node00001,1\n":              {"miswired", `swap the cables in "leaf0-0" port 1 and "leaf0-0" port 2`},
		first + "leaf0-0,2,node00005,1\n":                             {"miswired", `"node00005" port 1`, `"leaf0-0" port 2`, "line 3"},
		first + "leaf0-0,2,node0001,1\n":                              {"miswired", `"node00001"`, `in the place of "node0001"`},
		first + "leaf0-0,2,node00001,1\nleaf0-0,9,gpu,1\n":            {"miswired", "has no port 9 (line 4)"},
		first + "leaf0-0,2,node00001,1,800 Gb/s\n":                    {"slower_link", "800 Gb/s in the plan"},
		first + "leaf0-0,2\n":                                         {"new_cable", "node00001"},
		first + "leaf0-0,2,node00001,1\nleaf9,1,gpu,1\n":              {"missing_switch", "leaf9", "[gpu]"},
	} {
		plan, err := readPlanText(planHeader + rows + uplinks)
		if err != nil {
			t.Fatal(err)
		}
		expectOne(t, rows, findingLines(analysis.Check(s, analysis.Config{Plan: plan})), want[0], want[1:]...)
	}
}
