package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/sacmd"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A trial runs madtool in this process, on a link that a test can tamper with.
type trial struct {
	stdout, stderr strings.Builder
	out            io.Writer                // in place of stdout
	sent           func(request []byte)     // may change it
	received       func(answer []byte) bool // may change it, or drop it with false
	extra          func(*cli.App) *cobra.Command
}

func (tr *trial) run(ctx context.Context, line string) cli.ExitStatus {
	if tr.out == nil {
		tr.out = &tr.stdout
	}
	a := cli.New(tr.out, &tr.stderr)
	a.Wrappers = append(a.Wrappers, func(t mad.Transport) mad.Transport { return tamperedLink{t, tr} })
	root := rootCommand(a)
	if tr.extra != nil {
		root.AddCommand(tr.extra(a))
	}
	return a.Execute(ctx, root, sacmd.Arguments(shellWords("madtool --node-name-map= "+line)))
}

func shellWords(line string) []string {
	words := regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`).FindAllString(line, -1)
	for i, word := range words {
		words[i] = strings.Trim(word, `'"`)
	}
	return words
}

func (tr *trial) want(ctx context.Context, t *testing.T, line string, status cli.ExitStatus, stderr string) {
	t.Helper()
	if got := tr.run(ctx, line); got != status || !strings.Contains(tr.stderr.String(), stderr) {
		t.Fatalf("%s: exit %d and stderr %q, want %d and %q", line, got, tr.stderr.String(), status, stderr)
	}
}

func (tr *trial) jsonRows(t *testing.T) (rows []map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(tr.stdout.String()), &rows); err != nil {
		t.Fatal(err)
	}
	return rows
}

type tamperedLink struct {
	mad.Transport
	*trial
}

func (l tamperedLink) Send(packets []mad.Packet) (int, error) {
	if l.sent != nil {
		packets = slices.Clone(packets)
		for i := range packets {
			packets[i].Data = slices.Clone(packets[i].Data)
			l.sent(packets[i].Data)
		}
	}
	return l.Transport.Send(packets)
}

func (l tamperedLink) Recv(packets []mad.Packet) (int, error) {
	for {
		n, err := l.Transport.Recv(packets[:1])
		if err != nil || l.received == nil || packets[0].TimedOut || l.received(packets[0].Data) {
			return n, err
		}
	}
}

func isAbout(packet []byte, attr mad.AttrID) bool {
	h, err := mad.ParseHeader(packet)
	return err == nil && h.Attr == attr
}

func segmentNumber(packet []byte) uint32 { return binary.BigEndian.Uint32(packet[mad.HeaderSize+4:]) }

const (
	maskOffset = wire.SAHeaderOffset + 12
	dataOffset = maskOffset + 8
)

func TestFiltersHoldWhenTheSAIgnoresThem(t *testing.T) {
	for _, query := range []string{
		"nodes -w node_type=switch", "ports -w lid=2 -w port=3", "links -w to_lid=2", "switches -w lid=2",
		"paths node00000 node00007", "paths 2", "paths -w dlid=3 -w rate=400",
	} {
		var honest trial
		deaf := trial{sent: func(request []byte) { clear(request[maskOffset:dataOffset]) }}
		for _, tr := range []*trial{&honest, &deaf} {
			tr.want(t.Context(), t, "--sim fattree:4,2 -o json sa "+query, cli.ExitOK, "")
		}
		if len(honest.jsonRows(t)) == 0 || deaf.stdout.String() != honest.stdout.String() {
			t.Errorf("%s: %d rows, but %d from an SA that filters", query, len(deaf.jsonRows(t)), len(honest.jsonRows(t)))
		}
	}
}

func TestPathQueriesCarryNumbPath(t *testing.T) {
	for where, want := range map[string]uint8{"": 127, "-w numb_path=2": 2} {
		var got wire.PathRecord
		var header wire.SAHeader
		tr := trial{sent: func(request []byte) {
			if isAbout(request, wire.AttrPathRecord) && segmentNumber(request) == 0 {
				_, _ = got.Decode(request[dataOffset:]), header.Decode(request[wire.SAHeaderOffset:])
			}
		}}
		tr.want(t.Context(), t, "--sim fattree:4,2 sa paths 1 2 "+where, cli.ExitOK, "")
		if got.NumbPath != want || header.ComponentMask&wire.Path.NumbPath.Mask() == 0 {
			t.Errorf("%q: NumbPath %d under mask %#x, want %d", where, got.NumbPath, header.ComponentMask, want)
		}
	}
}

func TestATableThatBreaksOffIsPartialAndValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := trial{received: func(p []byte) bool { return !isAbout(p, wire.AttrPathRecord) || segmentNumber(p) <= 8 }}
		tr.want(t.Context(), t, "--sim fattree:4,2 sa paths -o json", cli.ExitPartial, "the output is incomplete")
		if got, want := len(tr.jsonRows(t)), 8*(mad.Size-dataOffset)/64; got != want {
			t.Errorf("got %d paths, want %d", got, want)
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAnInterruptLeavesValidJSON(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var tr trial
	tr.out = writerFunc(func(p []byte) (int, error) {
		interrupt()
		return tr.stdout.Write(p)
	})
	tr.want(ctx, t, "--sim fattree:4,2 sa paths -o json", cli.ExitPartial, "canceled")
	if n := len(tr.jsonRows(t)); n == 0 || n >= 20*20 {
		t.Errorf("got %d of 400 paths", n)
	}
}

func TestAWriteErrorFails(t *testing.T) {
	for _, line := range []string{"--sim demo sa nodes", "--sim demo sa paths -o csv", "--help"} {
		tr := trial{out: writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })}
		tr.want(t.Context(), t, line, cli.ExitFailed, "cannot write the output: no space")
	}
}

func TestALeakFailsWhateverTheCommandReturned(t *testing.T) {
	for _, result := range []error{nil, cli.ErrClosedPipe, cli.WithStatus(cli.ExitPartial, io.ErrUnexpectedEOF)} {
		tr := trial{extra: func(a *cli.App) *cobra.Command {
			return &cobra.Command{Use: "leak", RunE: func(cmd *cobra.Command, _ []string) error {
				return a.WithTarget(cmd.Context(), func(target *cli.Target) error {
					request := make([]byte, mad.Size)
					mad.Header{Class: mad.ClassSubnLID, Version: 1, Method: mad.Get, Attr: wire.AttrNodeInfo}.Put(request)
					if _, err := target.Service.Do(cmd.Context(), mad.Addr{LID: 2}, request, nil); err != nil {
						return err
					}
					return result
				})
			}}
		}}
		tr.want(t.Context(), t, "--sim demo leak", cli.ExitFailed, "unreleased MAD buffers: 1\n  class ")
	}
}

func TestHostileDescriptionsArriveWhole(t *testing.T) {
	const descriptionOffset = dataOffset + 44
	description := "=\"quoted\" \x1b[2J\u202e\xff" + strings.Repeat("x", 45) + "Z"
	if len(description) != len(wire.Text{}) {
		t.Fatalf("the description has %d bytes, so a NUL ends it", len(description))
	}
	escaped := `"quoted" \x1b[2J\xe2\x80\xae\xff` + description[18:]
	for format, want := range map[string]string{
		"table": "=" + escaped,
		"csv":   `"'=` + strings.ReplaceAll(escaped, `"`, `""`) + `"`,
		"json":  `name_hex":"` + hex.EncodeToString([]byte(description)),
		"jsonl": `"=\"quoted\" \u001b[2J\u202e\ufffd` + description[18:],
	} {
		for _, table := range []string{"nodes", "links"} {
			tr := trial{received: func(p []byte) bool {
				if isAbout(p, wire.AttrNodeRecord) && segmentNumber(p) == 1 {
					copy(p[descriptionOffset:], description)
				}
				return true
			}}
			tr.want(t.Context(), t, "--sim fattree:4,2 sa "+table+" -o "+format, cli.ExitOK, "")
			if !strings.Contains(tr.stdout.String(), want) {
				t.Errorf("%s as %s lacks %s:\n%.600s", table, format, want, tr.stdout.String())
			}
		}
	}
}

func TestAllPathsOfALargeSubnetNeedAFlag(t *testing.T) {
	// Five switches in a row, each with 200 hosts.
	var net bytes.Buffer
	for s := range 5 {
		fmt.Fprintf(&net, "Switch 202 \"s%d\"\n", s)
		for h := range 200 {
			fmt.Fprintf(&net, "[%d] \"h%d-%d\"[1]\n", h+1, s, h)
		}
		if s > 0 {
			fmt.Fprintf(&net, "[201] \"s%d\"[202]\n", s-1)
		}
		for h := range 200 {
			fmt.Fprintf(&net, "\nHca 1 \"h%d-%d\"\n[1] \"s%d\"[%d]\n\n", s, h, s, h+1)
		}
	}
	t.Chdir(t.TempDir())
	if err := os.WriteFile("net", net.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	new(trial).want(t.Context(), t, "--sim net sa paths -w sl=0", cli.ExitUsage, "all 1005 nodes")
	new(trial).want(t.Context(), t, "--sim net sa paths h0-0", cli.ExitOK, "")
	new(trial).want(t.Context(), t, "--sim net sa paths --all -w numb_path=0", cli.ExitOK, "no records match")
}

func TestEveryCommandHasExamplesThatRun(t *testing.T) {
	// An example that serves, but lacks its "&", would otherwise hang the run.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	commands := []*cobra.Command{rootCommand(cli.New(io.Discard, io.Discard))}
	for i := 0; i < len(commands); i++ {
		cmd := commands[i]
		commands = append(commands, cmd.Commands()...)
		if cmd.Example == "" && !cmd.Hidden {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(strings.TrimPrefix(line, "  madtool "), "#")
			if serves := strings.Contains(line, "&"); strings.HasPrefix(line, "--sim ") && !serves {
				var tr trial
				tr.want(ctx, t, line, cli.ExitOK, "")
				// A verdict or a scheduler's topology says what it leaves out, which is no complaint.
				notes := tr.stderr.String()
				for strings.HasPrefix(notes, "madtool: not examined: ") || strings.HasPrefix(notes, "madtool: left out adapters ") {
					_, notes, _ = strings.Cut(notes, "\n")
				}
				if tr.stdout.Len() == 0 || notes != "" {
					t.Errorf("%s printed nothing, or %q", line, tr.stderr.String())
				}
			}
		}
	}
}

func TestAnUnknownLIDDoesNotTakeItsNeighboursName(t *testing.T) {
	tr := trial{received: func(p []byte) bool {
		if isAbout(p, wire.AttrLinkRecord) && segmentNumber(p) == 1 {
			binary.BigEndian.PutUint16(p[dataOffset:], 21) // the highest LID is 20
		}
		return true
	}}
	tr.want(t.Context(), t, "--sim fattree:4,2 sa links -o json", cli.ExitOK, "")
	if row := tr.jsonRows(t)[0]; row["from_lid"] != 21.0 || row["from_name"] != "" {
		t.Errorf("got %v", row)
	}
}
