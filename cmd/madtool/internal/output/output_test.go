package output

import (
	"bytes"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/madstack/madstack/mad/wire"
)

var texts = Layout[string]{Columns: []Column[string]{
	Text("text", func(s string) string { return s }),
	Uint("size", func(s string) uint32 { return uint32(len(s)) }),
}}

func render[R any](t *testing.T, format Format, layout Layout[R], rows ...R) string {
	t.Helper()
	var out strings.Builder
	if n, err := Print(&out, format, layout, Slice(rows)); n != len(rows) || err != nil {
		t.Fatalf("Print = %d, %v", n, err)
	}
	return out.String()
}

func hostileTexts() []string {
	pieces := []string{
		"a", " ", `"`, "'", ",", ";", `\`, `\x41`, "=", "+", "-", "@", "＝", "\t", "\r", "\n", "\x1b[2J", "\x7f",
		"\u009b", "\u202e", "\u2028", "\u200b", "\U000e0041", "\ufffd", "é", "节点", "😀", "\xff", "\xe8\x8a",
	}
	random := rand.New(rand.NewPCG(1, 2))
	all := append([]string{strings.Repeat("x", 64)}, pieces...)
	for range 2000 {
		var s string
		for range 1 + random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		all = append(all, s)
	}
	return all
}

func unescape(t *testing.T, s string) string {
	t.Helper()
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(s, `"`, `\"`) + `"`)
	if err != nil {
		t.Fatalf("unescape %q: %v", s, err)
	}
	return text
}

func TestNoFormatCanActOnATerminal(t *testing.T) {
	all := hostileTexts()
	for format, extraLines := range map[Format]int{Table: 1, JSON: 2, JSONL: 0, CSV: 1} {
		out := render(t, format, texts, all...)
		if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s holds an unsafe character", format)
		}
		if got, want := strings.Count(out, "\n"), len(all)+extraLines; got != want {
			t.Errorf("%s has %d lines, want %d", format, got, want)
		}
	}
}

func TestJSONLosesNothing(t *testing.T) {
	all := hostileTexts()
	var rows []struct {
		Text string
		Hex  string `json:"text_hex"`
	}
	if err := json.Unmarshal([]byte(render(t, JSON, texts, all...)), &rows); err != nil {
		t.Fatal(err)
	}
	for i, want := range all {
		wantHex := ""
		if !utf8.ValidString(want) {
			wantHex = hex.EncodeToString([]byte(want))
		}
		if got := rows[i]; got.Text != string([]rune(want)) || got.Hex != wantHex {
			t.Errorf("%q came back as %q", want, got)
		}
	}
}

func TestCSVIsInertAndLosesNothing(t *testing.T) {
	all := hostileTexts()
	rows, err := csv.NewReader(strings.NewReader(render(t, CSV, texts, all...))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range all {
		cell := rows[i+1][0]
		for part := range strings.SplitSeq(cell, ";") {
			if part = strings.TrimLeft(part, ` "`); strings.IndexAny(part, "=+-@＝") == 0 {
				t.Errorf("%q became the formula %q", want, cell)
			}
		}
		if got := unescape(t, strings.TrimPrefix(cell, "'")); got != want {
			t.Errorf("%q came back as %q", want, got)
		}
	}
}

func TestTableAlignsByDisplayWidth(t *testing.T) {
	want := "TEXT   SIZE\n节点   6\n-      0\na\\xff  2\n"
	if got := render(t, Table, texts, "节点", "", "a\xff"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestEmptyResults(t *testing.T) {
	for format, want := range map[Format]string{Table: "", JSON: "[]\n", JSONL: "", CSV: "text,size\n"} {
		if got := render(t, format, texts); got != want {
			t.Errorf("%s: got %q, want %q", format, got, want)
		}
	}
}

func TestEveryAttributeIsValidJSONWithItsKeysHidden(t *testing.T) {
	for _, d := range wire.All() {
		fields := d.New().Fields()
		for _, showKeys := range []bool{false, true} {
			out := render(t, JSONL, Layout[[]byte]{Columns: Fields(fields, showKeys)}, bytes.Repeat([]byte{'A'}, d.Size))
			var row map[string]json.RawMessage
			if err := json.Unmarshal([]byte(out), &row); err != nil || len(row) != len(fields) {
				t.Fatalf("%s: %v in %s", d.Name, err, out)
			}
			for _, f := range fields {
				if hidden := string(row[f.Name]) == "null"; hidden != (f.Secret && !showKeys) {
					t.Errorf("%s.%s is %s with showKeys %t", d.Name, f.Name, row[f.Name], showKeys)
				}
			}
		}
	}
}

func repeat[R any](row R, n int, end error) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for range n {
			if !yield(row, nil) {
				return
			}
		}
		if end != nil {
			yield(row, end)
		}
	}
}

func TestRowsThatBreakOff(t *testing.T) {
	broken := errors.New("broken")
	for n, want := range []string{"", "[\n{\"text\":\"a\",\"size\":1}\n]\n"} {
		var out strings.Builder
		if got, err := Print(&out, JSON, texts, repeat("a", n, broken)); got != n || !errors.Is(err, broken) || out.String() != want {
			t.Errorf("after %d rows: %d, %v, %q", n, got, err, out.String())
		}
	}
}

func TestAWriteErrorStopsEveryFormatEarly(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	for _, format := range Formats() {
		if n, err := Print(w, Format(format), texts, repeat("a", 1e6, nil)); n > bufferSize || !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: %d rows, %v", format, n, err)
		}
	}
}

type countingWriter struct{ atomic.Int64 }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.Add(int64(len(p)))
	return len(p), nil
}

func TestSlowRowsAppearWhileOthersAreAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, format := range Formats() {
			var w countingWriter
			_, _ = Print(&w, Format(format), texts, func(yield func(string, error) bool) {
				for i := range 3 {
					before := w.Load()
					yield("a", nil)
					if time.Sleep(time.Second); w.Load() == before {
						t.Errorf("%s holds row %d back", format, i)
					}
				}
			})
		}
	})
}

func BenchmarkPaths(b *testing.B) {
	path := wire.PathRecord{SLID: 1, DLID: 300, SGID: [16]byte{0xfe, 0x80, 15: 1}, MTU: wire.MTU(5), Rate: wire.Rate400G}
	record := make([]byte, path.Size())
	path.Put(record)
	layout := Layout[[]byte]{Columns: Fields(path.Fields(), false)}
	layout.Brief = layout.Pick("slid", "dlid", "sl", "mtu", "rate", "pkey")
	for _, format := range Formats() {
		b.Run(format, func(b *testing.B) {
			b.ReportAllocs()
			if _, err := Print(io.Discard, Format(format), layout, repeat(record, b.N, nil)); err != nil {
				b.Fatal(err)
			}
		})
	}
}
