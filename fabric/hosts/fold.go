package hosts

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/internal/nodename"
)

// Fold returns a short hostlist of the names, sorted and without repeats or
// empty ones, such as "gpu[01-08,12],r[1-2]n[01-18]". [Expand] gives them back.
//
// A host chooses its own name. So that none can pass for other hosts, or mean
// something to a shell, each byte that is not part of a letter, a digit or one
// of "-_.:/+@" is written as in a URL: "a,b" becomes "a%2Cb".
func Fold(names []string) string {
	var terms []string
	byShape := map[string][][]string{}
	for _, name := range names {
		parts := splitNumbers(name)
		switch {
		case name == "":
		case strings.ContainsFunc(name, needsEscape):
			terms = append(terms, escape(name))
		case len(parts) > 2*maxFoldedNumbers+1:
			terms = append(terms, name)
		default:
			key := shape(parts)
			byShape[key] = append(byShape[key], parts)
		}
	}
	for _, rows := range byShape {
		// Slurm 22.05 refuses text after the last brackets, so that text keeps its names apart.
		if last := len(rows[0]) - 1; rows[0][last] == "" {
			rows = foldRows(rows)
		}
		for _, parts := range rows {
			terms = append(terms, strings.Join(parts, ""))
		}
	}
	slices.SortFunc(terms, nodename.Compare)
	return strings.Join(slices.Compact(terms), ",")
}

const (
	maxFoldedNumbers = 8
	// maxSpan is the most numbers that Slurm takes in one range.
	maxSpan = 1 << 16
)

// foldRows merges names of one shape, by one number at a time from the right.
func foldRows(rows [][]string) [][]string {
	last := len(rows[0]) - 2
	for column := last; column > 0; column -= 2 {
		compareOthers := func(a, b []string) int {
			return cmp.Or(slices.Compare(a[:column], b[:column]), slices.Compare(a[column+1:], b[column+1:]))
		}
		slices.SortFunc(rows, func(a, b []string) int {
			return cmp.Or(compareOthers(a, b), cmp.Compare(len(a[column]), len(b[column])), strings.Compare(a[column], b[column]))
		})
		merged := rows[:0]
		for len(rows) > 0 {
			row := rows[0]
			var numbers []string
			for ; len(rows) > 0 && compareOthers(row, rows[0]) == 0; rows = rows[1:] {
				numbers = append(numbers, rows[0][column])
			}
			row[column] = foldNumbers(slices.Compact(numbers))
			merged = append(merged, row)
		}
		rows = merged
	}
	for _, row := range rows {
		if last > 0 && row[last][0] != '[' && slices.ContainsFunc(row, func(s string) bool { return strings.HasPrefix(s, "[") }) {
			row[last] = "[" + row[last] + "]" // as no text may follow the last brackets
		}
	}
	return rows
}

// foldNumbers takes numbers in the order of their length and value.
func foldNumbers(numbers []string) string {
	if len(numbers) == 1 {
		return numbers[0]
	}
	var spans []string
	for len(numbers) > 0 {
		first, _ := strconv.ParseUint(numbers[0], 10, 63) // splitNumbers let only short numbers through
		n := 1
		for n < min(len(numbers), maxSpan) && numbers[n] == string(appendPadded(nil, first+uint64(n), len(numbers[0]))) {
			n++
		}
		if n == 1 {
			spans = append(spans, numbers[0])
		} else {
			spans = append(spans, numbers[0]+"-"+numbers[n-1])
		}
		numbers = numbers[n:]
	}
	return "[" + strings.Join(spans, ",") + "]"
}

// splitNumbers returns text and numbers by turns. The first and the last are text, which may be empty.
func splitNumbers(name string) (parts []string) {
	start := 0
	for i := 0; i < len(name); {
		digits := nodename.LeadingDigits(name[i:])
		if digits > 0 && digits <= maxDigits {
			parts, start = append(parts, name[start:i], name[i:i+digits]), i+digits
		}
		i += max(digits, 1)
	}
	return append(parts, name[start:])
}

// shape returns what is left of a split name without its numbers.
func shape(parts []string) string {
	var b strings.Builder
	for i := 0; i < len(parts); i += 2 {
		b.WriteString(parts[i])
		b.WriteByte(',')
	}
	return b.String()
}

func needsEscape(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:/+@", r)
}

func escape(name string) string {
	var escaped []byte
	for _, r := range name {
		if !needsEscape(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, b := range []byte(string(r)) {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}
