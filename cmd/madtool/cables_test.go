package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
)

func wantKeys(t *testing.T, row map[string]any, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got, ok := row[key]; !ok || fmt.Sprint(got) != value {
			t.Errorf("%s is %v, want %s", key, got, value)
		}
	}
}

func TestCablesShowsBothEndsOfTheDyingCable(t *testing.T) {
	t.Parallel()
	var cables, inventory trial
	cables.want(t.Context(), t, "--sim demo -o json cables leaf04/7 leaf04/20", cli.ExitOK, "")
	rows := cables.jsonRows(t)
	if len(rows) != 3 {
		t.Fatalf("rows: %v", rows)
	}
	wantKeys(t, rows[0], map[string]string{
		"port": "7", "status": "ok", "vendor": "Demo Optics", "part": "AOC-NDR-010", "length_m": "10",
		"effective_ber": "3e-11", "last_down_reason": "high BER", "serial": fmt.Sprint(rows[1]["serial"]),
	})
	wantKeys(t, rows[1], map[string]string{"name": "gpu07 mlx5_3", "effective_ber": "0", "last_down_reason": "remote fault"})
	wantKeys(t, rows[2], map[string]string{"status": "unplugged", "serial": "", "temperature_c": "<nil>", "effective_ber": "<nil>"})

	inventory.want(t.Context(), t, "--sim demo -o json inventory leaf04 gpu07:mlx5_3", cli.ExitOK, "")
	if rows = inventory.jsonRows(t); len(rows) != 2 {
		t.Fatalf("rows: %v", rows)
	}
	wantKeys(t, rows[0], map[string]string{"firmware": "31.2012.4036", "psid": "MT_0000000579", "fans": "7", "failed_fans": "0"})
	wantKeys(t, rows[1], map[string]string{"firmware": "28.39.3004", "status": "ok", "fans": "<nil>"})
}

func TestAPortWithoutACageIsNotCalledUnread(t *testing.T) {
	t.Parallel()
	var tr trial
	tr.want(t.Context(), t, "--sim demo -o json cables leaf04/0", cli.ExitOK, "")
	wantKeys(t, tr.jsonRows(t)[0], map[string]string{"status": "not supported"})
}

func TestCablesOnAVirtualFunctionThatNeedsAGRH(t *testing.T) {
	t.Parallel()
	tr, status := runVirtual(t, true, "--sim demo -o json cables leaf04/7")
	if status != cli.ExitOK {
		t.Fatalf("exit %d: %s", status, &tr.stderr)
	}
	if got, want := tr.columns(t, "status effective_ber"), []string{"ok 0\n", "ok 3e-11\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWithoutRegistersNothingIsZeroOrHealthy(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"cables", "inventory"} {
		var live, saved trial
		live.want(t.Context(), t, "--sim fattree:4,2 -o json "+command, cli.ExitOK, "")
		wantKeys(t, live.jsonRows(t)[0], map[string]string{"status": "not supported", "temperature_c": "<nil>"})
		saved.want(t.Context(), t, "--from "+releasedDir+"/aaae4d4/demo.topo -o json "+command, cli.ExitPartial, "were not read")
		wantKeys(t, saved.jsonRows(t)[0], map[string]string{"status": "not read", "temperature_c": "<nil>"})
	}
	new(trial).want(t.Context(), t, "--sim fattree:4,2 check --cables", cli.ExitPartial, "linked ports (not supported)")
}

func TestAFindingNamesASavedSerialWithoutCables(t *testing.T) {
	t.Parallel()
	var tr trial
	tr.want(t.Context(), t, fmt.Sprintf("--from %q -o json check", saveDemo(t)), cli.ExitPartial, "findings")
	wantKeys(t, tr.jsonRows(t)[2], map[string]string{"problem": "link_errors", "detail": `counts symbol_errors 1873; serial "DMED3201"`})
}

func TestCheckCablesFindsEachFaultInTheRegisters(t *testing.T) {
	t.Parallel()
	s := must(snapshot.ReadFile(saveDemo(t)))
	node := func(name string) *snapshot.Node { return must(hosts.NewResolver(s).One(name)).Node }
	plant := func(stored *[]snapshot.Register, planted ...snapshot.Register) {
		for _, r := range planted {
			(*stored)[slices.IndexFunc(*stored, registers.Query{ID: r.ID, Index: r.Index}.Is)] = r
		}
	}
	changeModule := func(p *snapshot.Port, change func(*registers.Module)) {
		m := must(registers.ModuleOf(p))
		change(&m)
		plant(&p.Registers, m.Register())
	}
	leaf := node("leaf01")
	changeModule(leaf.Port(1), func(m *registers.Module) { m.Temperature, m.Serial = 71, "HOT\x1b" })
	changeModule(leaf.Port(2), func(m *registers.Module) { m.Temperature, m.TemperatureLimits.High = 65, 65 })
	changeModule(leaf.Port(3), func(m *registers.Module) { m.Temperature, m.RxPower[0] = 70, m.RxLimits.Low }) // just sound
	plant(&leaf.Port(3).Registers, registers.BER{Raw: 1e-5, Effective: 1e-12, Bits: 1}.Register())
	plant(&leaf.Port(4).Registers, registers.BER{Symbol: 2e-12, Bits: 1}.Register())
	leaf.Port(5).Registers, leaf.Port(20).Registers = nil, nil // one with a link, and one without
	fans := must(registers.FansOf(leaf))
	fans[2].RPM = 0
	plant(&leaf.Registers, registers.FanRegisters(fans...)...)
	old := must(registers.FirmwareOf(node("gpu02:mlx5_1")))
	old.Version[1]--
	plant(&node("gpu02:mlx5_1").Registers, old.Register())
	path := filepath.Join(t.TempDir(), "faults.snap")
	must(0, snapshot.WriteFile(path, s))

	var tr trial
	tr.want(t.Context(), t, fmt.Sprintf("--from %q -o json check --cables", path), cli.ExitPartial, "the modules of 2 ports (not read)")
	serial := func(p *snapshot.Port) string { return fmt.Sprintf("serial %q", must(registers.ModuleOf(p)).Serial) }
	dying := serial(node("leaf04").Port(7))
	want := [][3]string{
		{"slow_link", "7", serial(node("leaf02").Port(35))},
		{"slow_link", "6", serial(node("leaf03").Port(6))},
		{"link_errors", "7", dying},
		{"high_ber", "4", "symbol error rate is 2e-12"},
		{"high_ber", "7", "after FEC is 3e-11, above 1e-12; " + dying},
		{"low_light", "7", "-11 dBm on lane 2, below its module's limit of -8 dBm; " + dying},
		{"hot_module", "1", `71.0 °C, above 70 °C; serial "HOT\x1b" here and "DM`},
		{"hot_module", "2", "its own alarm at 65 °C"},
		{"failed_fan", "0", "fan 3 is at 0 rpm"},
		{"mixed_firmware", "1", `28.39.3004 on 35 devices, but 28.38.3004 on "gpu02`},
		{"unnamed_adapter", "1", ""},
	}
	if !slices.EqualFunc(tr.jsonRows(t), want, func(row map[string]any, w [3]string) bool {
		return row["problem"] == w[0] && fmt.Sprint(row["port"]) == w[1] && strings.Contains(fmt.Sprint(row["detail"]), w[2])
	}) {
		t.Errorf("got %s\nwant %q", &tr.stdout, want)
	}
}
