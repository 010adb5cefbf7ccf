package textfile_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/madstack/madstack/internal/textfile"
)

func ExampleLines() {
	saved := strings.NewReader("\ufefffirst \r\n\tsecond")
	line, err := textfile.Lines(saved, textfile.Limits{File: 1 << 20, Line: 80}, func(number int, text string) error {
		fmt.Printf("%d %q\n", number, text)
		return nil
	})
	fmt.Println(line, err)
	// Output:
	// 1 "first"
	// 2 "second"
	// 0 <nil>
}

func TestLines(t *testing.T) {
	tests := []struct {
		input string
		want  []string
		line  int
		err   error
	}{
		{input: ""},
		{input: "a\r\nb\rc\n\n\xff\r", want: []string{"a", "b", "c", "", "\xff"}},
		{input: "\xff\xfea\x00\n\x00\xe9\x00", want: []string{"a", "é"}},
		{input: "\x1b[0ma", want: []string{"a"}},
		{input: "12345\r\n123456\n", want: []string{"12345"}, line: 2, err: textfile.ErrTooLarge},
		{input: "a\nb\x00", want: []string{"a"}, line: 2, err: textfile.ErrNotText},
		{input: strings.Repeat("abc\n", 4), want: slices.Repeat([]string{"abc"}, 4)},
		{input: strings.Repeat("abc\n", 5), want: slices.Repeat([]string{"abc"}, 4), err: textfile.ErrTooLarge},
	}
	for _, test := range tests {
		var got []string
		r := iotest.OneByteReader(strings.NewReader(test.input))
		line, err := textfile.Lines(r, textfile.Limits{File: 16, Line: 5}, func(_ int, text string) error {
			got = append(got, text)
			return nil
		})
		if !slices.Equal(got, test.want) || line != test.line || !errors.Is(err, test.err) {
			t.Errorf("%q: got %q, line %d, %v; want %q, line %d, %v", test.input, got, line, err, test.want, test.line, test.err)
		}
	}
}

func TestLinesPassesOnNoPartOfABadFile(t *testing.T) {
	broken := errors.New("broken")
	for want, r := range map[error]io.Reader{
		broken:               io.MultiReader(strings.NewReader("half a"), iotest.ErrReader(broken)),
		textfile.ErrTooLarge: strings.NewReader(strings.Repeat("a\n", 1<<16)),
	} {
		_, err := textfile.Lines(r, textfile.Limits{File: 1 << 16, Line: 80}, func(_ int, text string) error {
			return fmt.Errorf("was given %q", text)
		})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
