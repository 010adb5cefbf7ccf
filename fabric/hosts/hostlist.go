package hosts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	// maxNames is the most names that one hostlist may stand for.
	maxNames = 1_000_000
	// maxExpandedBytes keeps a long prefix from being copied a million times.
	maxExpandedBytes = 256 * maxNames
	// maxDigits is the length of the longest number that is counted. It fits in 63 bits.
	maxDigits = 18
)

// The reasons for which a hostlist is refused.
var (
	ErrMalformed = errors.New("malformed hostlist")
	ErrTooLarge  = errors.New("hostlist too large")
)

// Expand returns the names of a Slurm hostlist such as "gpu[01-08,12],r[1-2]n[01-18]",
// in order and with any repeats. Commas or spaces separate names, and leading zeros fix
// the width of a range. A list of more than a million names is refused before any is made.
//
// The error wraps [ErrMalformed] or [ErrTooLarge].
func Expand(list string) ([]string, error) {
	return expand(splitOutsideBrackets(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
}

func expand(terms []string) ([]string, error) {
	var count, size uint64
	patterns := make([]pattern, 0, min(len(terms), maxNames))
	for _, term := range terms {
		p, err := parsePattern(term)
		if err != nil {
			return nil, fmt.Errorf("%w %.80q: %w", ErrMalformed, term, err)
		}
		names, longest := p.measure()
		if count += names; count > maxNames {
			return nil, fmt.Errorf("%w: the limit of %d names is passed at %.80q", ErrTooLarge, maxNames, term)
		}
		if size += names * longest; size > maxExpandedBytes {
			return nil, fmt.Errorf("%w: the limit of %d bytes of names is passed at %.80q", ErrTooLarge, maxExpandedBytes, term)
		}
		patterns = append(patterns, p)
	}
	names := make([]string, 0, count)
	for _, p := range patterns {
		names = p.appendNames(names, nil)
	}
	return names, nil
}

func splitOutsideBrackets(list string, isSeparator func(rune) bool) (terms []string) {
	inside, start := false, 0
	for i, r := range list + "," {
		switch {
		case r == '[' || r == ']':
			inside = r == '['
		case i == len(list) || !inside && isSeparator(r):
			if term := strings.TrimSpace(list[start:i]); term != "" {
				terms = append(terms, term)
			}
			start = i + len(string(r))
		}
	}
	return terms
}

// A pattern is one name of a hostlist, cut after each pair of brackets.
type pattern []segment

type segment struct {
	text  string
	spans []span // nil for the text after the last brackets
}

// A span is a range of numbers, which are padded with zeros to its width.
type span struct {
	first, last uint64
	width       int
}

func parsePattern(term string) (p pattern, err error) {
	const maxBrackets = 32
	for term != "" {
		text, rest, opened := strings.Cut(term, "[")
		inside, rest, closed := strings.Cut(rest, "]")
		s := segment{text: text}
		switch {
		case strings.Contains(text, "]") || opened != closed:
			return nil, errors.New("its brackets do not pair up")
		case opened && len(p) == maxBrackets:
			return nil, fmt.Errorf("it has more than %d pairs of brackets", maxBrackets)
		case opened:
			if s.spans, err = parseSpans(inside); err != nil {
				return nil, err
			}
		}
		p, term = append(p, s), rest
	}
	return p, nil
}

// parseSpans reads numbers and ranges such as "01-08,12".
func parseSpans(list string) (spans []span, err error) {
	for text := range strings.SplitSeq(list, ",") {
		low, high, isRange := strings.Cut(strings.TrimSpace(text), "-")
		if !isRange {
			high = low
		}
		first, lowErr := strconv.ParseUint(low, 10, 63)
		last, highErr := strconv.ParseUint(high, 10, 63)
		if lowErr != nil || highErr != nil {
			return nil, fmt.Errorf("want a number or a range such as 01-08, not %.40q", text)
		}
		if last < first {
			return nil, fmt.Errorf("the range %.40q runs backwards", text)
		}
		spans = append(spans, span{first, last, len(low)})
	}
	return spans, nil
}

// measure returns the number of p's names, which stops just past the limit, and a bound on their length.
func (p pattern) measure() (names, longest uint64) {
	names = 1
	for _, s := range p {
		var numbers uint64
		digits := 0
		for _, span := range s.spans {
			numbers = min(numbers+span.last-span.first+1, maxNames+1)
			digits = max(digits, span.width, len(strconv.FormatUint(span.last, 10)))
		}
		names = min(names*max(numbers, 1), maxNames+1)
		longest += uint64(len(s.text) + digits)
	}
	return names, longest
}

func (p pattern) appendNames(names []string, prefix []byte) []string {
	if len(p) == 0 {
		return append(names, string(prefix))
	}
	prefix = append(prefix, p[0].text...)
	if p[0].spans == nil {
		return append(names, string(prefix))
	}
	for _, s := range p[0].spans {
		for n := s.first; n <= s.last; n++ {
			names = p[1:].appendNames(names, appendPadded(prefix, n, s.width))
		}
	}
	return names
}

func appendPadded(dst []byte, n uint64, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], n, 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
