//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/sm/opensm"
	"github.com/madstack/madstack/internal/lab"
)

var pkeyRow = regexp.MustCompile(`(?m)^ *\d+: (.*)$`)

// pkeyTables reads with smpquery the tables of a fat tree's 8 hosts, of the switch ports that face them, and of port 0 of those switches.
func pkeyTables(t *testing.T, s *lab.Subnet) map[string]string {
	t.Helper()
	lids, tables := lidsByName(t, s), map[string]string{}
	read := func(name string, port int) {
		result := s.Stock("smpquery", "pkeys", lids[name], fmt.Sprint(port))
		var keys []string
		for _, row := range pkeyRow.FindAllStringSubmatch(result.Stdout, -1) {
			keys = append(keys, strings.Fields(row[1])...)
		}
		if len(keys) == 0 {
			t.Fatalf("smpquery of %s/%d: %+v", name, port, result)
		}
		table := strings.Join(keys, " ")
		for strings.HasSuffix(table, " 0x0000") {
			table = strings.TrimSuffix(table, " 0x0000")
		}
		tables[fmt.Sprintf("%s/%d", name, port)] = table
	}
	for host := range 8 {
		leaf := fmt.Sprintf("leaf%d-%d", host/4, host/2%2)
		read(fmt.Sprintf("node%05d", host), 1)
		read(leaf, host%2+1)
		if host%2 == 0 {
			read(leaf, 0)
		}
	}
	return tables
}

func lidsByName(t *testing.T, s *lab.Subnet) map[string]string {
	t.Helper()
	lids := map[string]string{}
	for _, node := range saqueryRecords(t, s, "NR") {
		lids[node["NodeDescription"]] = node["lid"]
	}
	return lids
}

// lastingGroups returns the groups by MGID. Their MLIDs are the manager's to choose.
func lastingGroups(t *testing.T, s *lab.Subnet) map[string]textRecord {
	t.Helper()
	groups := map[string]textRecord{}
	for _, host := range []string{"node00001", "leaf0-0"} { // each sees only the groups of its partitions
		for _, g := range saqueryRecords(t, s.On(host), "MCMR") {
			delete(g, "mlid")
			groups[g["MGID"]] = g
		}
	}
	return groups
}

func TestPartitionsMatchOpenSM(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"FALSE", "TRUE"} {
		t.Run("allow_both_pkeys="+setting, func(t *testing.T) {
			t.Parallel()
			config := filepath.Join(t.TempDir(), "opensm.conf")
			if err := os.WriteFile(config, []byte("allow_both_pkeys "+setting+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			ours, theirs := comparePKeys(t, config)
			if setting == "TRUE" {
				return // OpenSM then shows saquery no group
			}
			groups := lastingGroups(t, theirs)
			if diff := cmp.Diff(groups, lastingGroups(t, ours)); diff != "" || len(groups) != 8 {
				t.Errorf("%d groups (-OpenSM +ours):\n%s", len(groups), diff)
			}
		})
	}
}

// comparePKeys gives one file to each manager, on a subnet of its own.
func comparePKeys(t *testing.T, config string) (ours, theirs *lab.Subnet) {
	t.Helper()
	const path = "../fabric/sm/opensm/testdata/partitions.conf"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	net := lab.FatTree(t, 4, 2)
	ours, theirs = lab.StartIbsim(t, net), lab.StartIbsim(t, net)
	startOurSM(t, ours, "node00000", "--partitions", path, "--config", config)
	theirs.On("node00000").StartOpenSMWith(lab.OpenSMConfig{Partitions: string(text), Args: []string{"-F", config}})
	want := pkeyTables(t, theirs)
	if !strings.HasPrefix(want["node00001/1"], "0x8101 ") {
		t.Fatalf("OpenSM did not take the file: %v", want)
	}
	if diff := cmp.Diff(want, pkeyTables(t, ours)); diff != "" {
		t.Errorf("P_Key tables (-OpenSM +ours):\n%s", diff)
	}
	return ours, theirs
}

// Each manager starts on a subnet with no LIDs, and from another node than the file's writer, so only the file can make them agree.
func TestGUID2LIDIsSharedWithOpenSM(t *testing.T) {
	t.Parallel()
	net := lab.FatTree(t, 4, 2)
	startOpenSM := func(s *lab.Subnet, host, dir string) {
		s.On(host).StartOpenSMWith(lab.OpenSMConfig{CacheDir: dir})
	}
	startOurs := func(s *lab.Subnet, host, dir string) { startOurSM(t, s, host, "--state-dir", dir) }
	for name, start := range map[string][2]func(s *lab.Subnet, host, dir string){
		"we read OpenSM's":  {startOpenSM, startOurs},
		"OpenSM reads ours": {startOurs, startOpenSM},
	} {
		writer, reader, written, copied := lab.StartIbsim(t, net), lab.StartIbsim(t, net), t.TempDir(), t.TempDir()
		start[0](writer, "node00000", written)
		var file []byte
		awaitSM(t, "guid2lid", func() bool {
			file, _ = os.ReadFile(filepath.Join(written, "guid2lid"))
			return len(file) > 0
		})
		if err := os.WriteFile(filepath.Join(copied, "guid2lid"), file, 0o600); err != nil {
			t.Fatal(err)
		}
		start[1](reader, "node00007", copied)
		want := lidsByName(t, writer)
		if diff := cmp.Diff(want, lidsByName(t, reader)); diff != "" || len(want) != 20 {
			t.Errorf("%s, of %d ports:\n%s", name, len(want), diff)
		}
	}
}

func TestOptionsAsOpenSMWritesThem(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "opensm.conf")
	if result := lab.Run(t, lab.Command(t, lab.Paths(t, "opensm")[0], "-F", os.DevNull, "-p", "9", "-Q", "-c", path)); result.ExitCode != 0 {
		t.Fatalf("%+v", result)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	o, warnings, err := opensm.ReadOptions(f, "opensm.conf")
	if err != nil || o.Config.Priority != 9 || len(warnings) != 2 || !strings.Contains(warnings[0].Error(), "qos is not honoured") {
		t.Errorf("priority %d, warnings %v, error %v", o.Config.Priority, warnings, err)
	}
}

func TestReloadChangesPKeysUnlessTheFileIsBad(t *testing.T) {
	t.Parallel()
	s, dir := lab.StartIbsim(t, lab.FatTree(t, 4, 2)), t.TempDir()
	path := filepath.Join(dir, "partitions.conf")
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := lab.Command(t, lab.Madtool(t), "--ibsim", s.Name, "--host", "node00000", "sm", "--partitions", path)
	cmd.Stderr = log
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	for _, step := range []struct{ rules, logs, keys string }{
		{"a=1 : ALL ;", "msg=ready", "0x7fff 0x0001 0x0000"},
		{"a=1 : ALL=full ; b=2 : nobody ;", "reload refused", "0x7fff 0x0001 0x0000"},
		{"a=1 : ALL=full ; b=2 : ALL ;", "msg=reloaded", "0x7fff 0x8001 0x0002"},
	} {
		if err = os.WriteFile(path, []byte(step.rules), 0o600); err == nil && cmd.Process == nil {
			err = cmd.Start()
		} else if err == nil {
			err = cmd.Process.Signal(syscall.SIGHUP)
		}
		if err != nil {
			t.Fatal(err)
		}
		awaitSM(t, step.logs, func() bool {
			text, _ := os.ReadFile(log.Name())
			return strings.Contains(string(text), step.logs)
		})
		if table := s.On("node00003").Stock("smpquery", "-D", "pkeys", "0").Stdout; !strings.Contains(table, step.keys) {
			t.Errorf("after %q, want %s in\n%s", step.rules, step.keys, table)
		}
	}
}
