package metrics

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/internal/portid"
)

// A family is a metric with at most one sample for each T.
type family[T any] struct {
	name, kind, help string
	value            func(*T) (value uint64, known bool)
}

// writeFamilies streams the samples of items, with no allocation for one.
func writeFamilies[T any](out *bufio.Writer, families []family[T], items []T, labels func(*T) string) error {
	for _, f := range families {
		writeHeader(out, f.name, f.kind, f.help)
		for i := range items {
			if value, known := f.value(&items[i]); known {
				if err := writeSample(out, f.name, labels(&items[i]), value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// writeInfo streams a metric that has only labels to tell.
func writeInfo(out *bufio.Writer, name, help string, labels []string) error {
	info := family[string]{name, "gauge", help, func(*string) (uint64, bool) { return 1, true }}
	return writeFamilies(out, []family[string]{info}, labels, func(l *string) string { return *l })
}

func writeHeader(out *bufio.Writer, name, kind, help string) {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func writeSample(out *bufio.Writer, name, labels string, value uint64) error {
	b := append(append(out.AvailableBuffer(), name...), '{')
	b = append(append(b, labels...), "} "...)
	_, err := out.Write(append(strconv.AppendUint(b, value, 10), '\n'))
	return err
}

// idLabels returns the labels of a port, each after a comma and prefix.
func idLabels(id portid.ID, prefix string) string {
	return fmt.Sprintf(`,%sguid="%v",%[1]sport="%[3]d"`, prefix, id.Node, id.Number)
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(value string) string { return `"` + labelEscaper.Replace(printable(value)) + `"` }

// printable puts U+FFFD for invalid UTF-8, which would fail a whole scrape, and
// for the characters that could disguise the text of an alert.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
