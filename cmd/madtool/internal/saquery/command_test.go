package saquery

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/sa"
)

func parse(args ...string) (*Command, string, error) {
	var warnings strings.Builder
	c, err := Parse(args, Settings{}, Console{
		Stdout: io.Discard,
		Warn:   func(format string, args ...any) { fmt.Fprintf(&warnings, format+"\n", args...) },
		Ask:    func(string) (string, error) { return "0x77", nil },
	})
	return c, warnings.String(), err
}

func TestOptionSyntax(t *testing.T) {
	want := Settings{CA: "a", Port: 8, ShowKeys: true, SA: sa.Config{SMKey: 0x77, PKeyIndex: new(uint16(3))}}
	for _, line := range []string{
		"-C a -P 8 -K --smkey 119 --pkey-idx 3 PIR 5",
		"pir -KCa 5 -P010 --smkey=x -Y3",
		"--C=a PortInfoRecord --Po 0x8 --show --smk 0X77 --pkey- 3 --pke 1 -- 5",
	} {
		c, warnings, err := parse(strings.Fields(line)...)
		if err != nil || warnings != "" {
			t.Fatalf("%s: %v %s", line, err, warnings)
		}
		if diff := cmp.Diff(want, c.Settings); diff != "" || c.query.alias != "PIR" || fmt.Sprint(c.operands) != "[5]" {
			t.Errorf("%s: query %s, operands %v\n%s", line, c.query.alias, c.operands, diff)
		}
	}
}

func TestRefusedCommandLines(t *testing.T) {
	for line, status := range map[string]int{
		"--nothing": 2, "-é": 2, "--sg ::1": 2, "--list=1": 2, "--slid": 2, "-KC": 2, "-h": 2, "-L": 2, "-O 0": 2, "-U -c": 2,
		"--sgid 1.2.3.4": 2, "--gid fe80::1%a": 2, "--src-to-dst 1": 2, "--sgid-to-dgid ::1": 2, "--sgid-to-dgid ::1-x": 2,
		"-Y 65536": 2, "-t 0": 255, "-t 5ms": 255, "-t -1": 255, "-V --nothing": 0,
	} {
		if _, _, err := parse(strings.Fields(line)...); err == nil || ExitStatus(err) != status {
			t.Errorf("%s: error %v, want status %d", line, err, status)
		}
	}
}

func TestAMisreadNumberEarnsAWarningThatOmitsIt(t *testing.T) {
	for _, line := range []string{"--smkey 1234abc", "--slid 123456", "--pkey 091234"} {
		if _, warnings, err := parse(strings.Fields(line)...); err != nil || warnings == "" || strings.Contains(warnings, "1234") {
			t.Errorf("%s: error %v, warnings %q", line, err, warnings)
		}
	}
}

func TestConfigFileActsWhereItStands(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ibdiag.conf")
	text := "\ufeffCA = mlx5_1 # checked\r\n#Port=9\r\nPort=2\r\n\r\ntimeout=\"50\"\r\ntimeout\r\nm_key=1\r\nsa_key=0x12"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, warnings, err := parse("-t", "7", "-z", path, "-P", "1")
	if err != nil || !strings.Contains(warnings, "ibdiag.conf:6:") {
		t.Fatalf("error %v, warnings %q", err, warnings)
	}
	want := Settings{CA: "mlx5_1", Port: 1, Timeout: 50 * time.Millisecond, SA: sa.Config{SMKey: 0x12}}
	if diff := cmp.Diff(want, c.Settings); diff != "" {
		t.Error(diff)
	}
}
