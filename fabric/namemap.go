package fabric

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad"
)

// A NameMap gives nodes, by node GUID, names to show in place of their
// descriptions. A nil map is empty.
type NameMap map[mad.GUID]string

// Name returns the name that m gives the node, or else its description.
func (m NameMap) Name(node mad.GUID, description string) string {
	if name, ok := m[node]; ok {
		return name
	}
	return description
}

// entryLookalike matches the remains of an entry, which must not pass for a banner.
var entryLookalike = regexp.MustCompile(`(?i)\b0x|[0-9a-f]{12}|([0-9a-f]{4}:){3}|^\S*\s*"[^"]*"$`)

// ReadNameMap reads a node name map in the format of rdma-core's
// ib-node-name-map: on each line a GUID and a name, usually in quotes.
// A map may be empty or hold only comments. Other text, such as a prompt, is
// skipped as [Read] skips it, provided that there are entries too.
//
// Every error is a [*ParseError], with name as its file.
func ReadNameMap(r io.Reader, name string, options ...ReadOption) (NameMap, error) {
	names, lines := make(NameMap), make(map[mad.GUID]int)
	skipped := 0
	line, err := textfile.Lines(r, limitsOf(options), func(number int, text string) error {
		if text == "" || text[0] == '#' {
			return nil
		}
		c := cursor{rest: text}
		word := c.span(func(r rune) bool { return !unicode.IsSpace(r) && r != '"' && r != '#' })
		guid, ok := mappedGUID(word, c.sees(`"`))
		if !ok {
			if entryLookalike.MatchString(text) {
				return malformed(`want a GUID, a space and a "name" at %.60q`, text)
			}
			if skipped == 0 {
				skipped = number
			}
			return nil
		}
		mapped := c.mappedName()
		first, seen := names[guid]
		switch {
		case c.err != nil:
			return c.err
		case mapped == "":
		case !seen:
			names[guid], lines[guid] = strings.Clone(mapped), number
		case first != mapped:
			return fmt.Errorf("%w: %v is already named %q on line %d", ErrDuplicateNode, guid, first, lines[guid])
		}
		return nil
	})
	if err == nil && len(names) == 0 && skipped != 0 {
		line, err = skipped, malformed(`want a GUID, a space and a "name": is this a node name map?`)
	}
	if err != nil {
		return nil, &ParseError{File: name, Line: line, Err: err}
	}
	return names, nil
}

// mappedGUID reads an entry's first word. Plain digits are decimal, as for
// rdma-core, and a short number starts an entry only before a quoted name.
func mappedGUID(word string, beforeQuote bool) (mad.GUID, bool) {
	if n, err := strconv.ParseUint(word, 10, 64); err == nil && word[0] != '0' {
		return mad.GUID(n), beforeQuote || len(word) >= 12
	}
	guid, err := mad.ParseGUID(word)
	return guid, err == nil && (len(word) >= 12 || strings.HasPrefix(strings.ToLower(word), "0x"))
}

// mappedName reads a name, which a comment may follow.
func (c *cursor) mappedName() string {
	if c.sees("“") {
		c.expected(`a name in straight quotes (")`)
	}
	if !c.sees(`"`) {
		name, _, _ := strings.Cut(c.rest, "#")
		return strings.TrimSpace(name)
	}
	for end := 1; end < len(c.rest); end++ {
		if after := (cursor{rest: c.rest[end+1:]}); c.rest[end] == '"' && after.sees("#") {
			return c.rest[1:end]
		}
	}
	return c.quoted("a name with both its quotes", `"`, strings.LastIndex)
}

// ReadNameMapFile is [ReadNameMap] for the file at path. If that cannot be
// opened, the error is that of [os.Open].
func ReadNameMapFile(path string, options ...ReadOption) (NameMap, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadNameMap(f, path, options...)
}
