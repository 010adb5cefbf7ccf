package main

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// releasedDir holds what released builds of madtool printed and wrote. "scripts/compat record" fills it.
const releasedDir = "testdata/released"

var recordFrom = flag.String("record", "", "rewrite the lists in "+releasedDir+" from this `madtool`")

// madtoolProcess runs the build under test, or the one to record from.
func madtoolProcess(t *testing.T, line string) *exec.Cmd {
	return exec.CommandContext(t.Context(), cmp.Or(*recordFrom, "madtool"), shellWords("--node-name-map= "+line)...)
}

// A nameList has the names, such as flags or keys, that each subject offers. Its file has a line for each subject.
type nameList map[string][]string

func readNameList(t *testing.T, file string) nameList {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(releasedDir, file))
	if err != nil || len(text) == 0 {
		t.Fatalf("%s is empty or unreadable: %v", file, err)
	}
	list := nameList{}
	for line := range strings.Lines(string(text)) {
		subject, names, _ := strings.Cut(line, "\t")
		list[subject] = strings.Fields(names)
	}
	return list
}

// keeps fails for each released name that the list lacks. With -record, it saves the list as the released one.
func (l nameList) keeps(t *testing.T, file string) {
	t.Helper()
	if *recordFrom != "" {
		var text []byte
		for _, subject := range slices.Sorted(maps.Keys(l)) {
			text = fmt.Appendf(text, "%s\t%s\n", subject, strings.Join(slices.Compact(slices.Sorted(slices.Values(l[subject]))), " "))
		}
		if err := os.WriteFile(filepath.Join(releasedDir, file), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for subject, names := range readNameList(t, file) {
		if lost := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(l[subject], name) }); len(lost) > 0 {
			t.Errorf("%s has lost %s", subject, strings.Join(lost, " "))
		}
	}
}

// flagNames spells a flag's long and short forms, with "=" if it needs a value.
func flagNames(long, short string, needsValue bool) []string {
	suffix := ""
	if needsValue {
		suffix = "="
	}
	if short == "" {
		return []string{"--" + long + suffix}
	}
	return []string{"--" + long + suffix, "-" + short + "/--" + long}
}

var (
	flagInHelp     = regexp.MustCompile(`(?m)^  (?:-(\w), |    )--([\w.-]+)( \S)?`)
	commandsInHelp = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?\n)\n`)
)

// addHelp adds the flags that the help of a command, and of those below it, shows.
func (l nameList) addHelp(t *testing.T, path string) {
	help, _ := madtoolProcess(t, strings.TrimPrefix(path, "madtool")+" --help").CombinedOutput() // saquery's ends with status 2
	for _, m := range flagInHelp.FindAllStringSubmatch(string(help), -1) {
		l[path] = append(l[path], flagNames(m[2], m[1], m[3] != "")...)
	}
	if m := commandsInHelp.FindSubmatch(help); m != nil {
		for line := range strings.Lines(string(m[1])) {
			l.addHelp(t, path+" "+strings.Fields(line)[0])
		}
	}
}

func TestReleasedFlagsRemain(t *testing.T) {
	flags := nameList{}
	if *recordFrom != "" {
		flags.addHelp(t, "madtool")
		flags.keeps(t, "flags.txt")
		return
	}
	// Cobra is asked, since help leaves out a flag that is deprecated but works.
	root := rootCommand(cli.New(io.Discard, io.Discard))
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for path := range readNameList(t, "flags.txt") {
		cmd, rest, err := root.Find(strings.Fields(path)[1:])
		switch {
		case err != nil || len(rest) > 0:
			t.Errorf("%s is gone", path)
		case cmd.Name() == "saquery":
			flags.addHelp(t, path)
		default:
			cmd.InitDefaultHelpFlag()
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				flags[path] = append(flags[path], flagNames(f.Name, f.Shorthand, f.NoOptDefVal == "")...)
			})
		}
	}
	flags.keeps(t, "flags.txt")
}

func readJSONRows(t *testing.T, r io.Reader) (rows []map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	for {
		var row map[string]any
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			return rows
		} else if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
}

// holdsAll reports whether got has all that want has. It may have more keys, and a value where want has none.
func holdsAll(got, want any) bool {
	fields, isObject := want.(map[string]any)
	if !isObject {
		return want == nil || reflect.DeepEqual(got, want)
	}
	gotFields, _ := got.(map[string]any)
	for key, value := range fields {
		if !holdsAll(gotFields[key], value) {
			return false
		}
	}
	return true
}

// Beside each file that a release wrote lie the rows that the same release read from it.
func TestReleasedFilesOpenWhole(t *testing.T) {
	for pattern, command := range map[string]string{"*.topo": "--sim %s discover", "*.pcap": "decode %s"} {
		files, _ := filepath.Glob(filepath.Join(releasedDir, "*", pattern))
		if len(files) == 0 {
			t.Errorf("no file matches %s", pattern)
		}
		for _, file := range files {
			t.Run(strings.TrimPrefix(file, releasedDir+"/"), func(t *testing.T) {
				packed, err := os.Open(file + ".jsonl.gz")
				if err != nil {
					t.Fatal(err)
				}
				defer packed.Close()
				rows, err := gzip.NewReader(packed)
				if err != nil {
					t.Fatal(err)
				}
				var tr trial
				tr.want(t.Context(), t, fmt.Sprintf(command, file)+" -o jsonl", cli.ExitOK, "")
				got, want := readJSONRows(t, strings.NewReader(tr.stdout.String())), readJSONRows(t, rows)
				if len(got) != len(want) || len(want) == 0 {
					t.Fatalf("got %d rows, want %d", len(got), len(want))
				}
				for i := range want {
					if !holdsAll(got[i], want[i]) {
						t.Fatalf("row %d is\n%v, want\n%v", i+1, got[i], want[i])
					}
				}
			})
		}
	}
}
