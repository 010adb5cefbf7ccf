package fabric

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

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

// ReadNameMap reads a node name map in the format of rdma-core's
// ib-node-name-map: on each line a GUID and a name, usually in quotes.
// A map may be empty or hold only comments. Other text, such as a prompt, is
// skipped as [Read] skips it, provided that there are entries too.
//
// A GUID keeps its first name, as in rdma-core. A second name, or none, gives
// a warning: see [WithWarnings].
//
// Every error is a [*ParseError], with name as its file.
func ReadNameMap(r io.Reader, name string, options ...ReadOption) (NameMap, error) {
	p := nameMapParser{reading: newReading(name, options), names: NameMap{}, namedOn: map[mad.GUID]int{}}
	if err := p.lines(r, "", p.parse); err != nil {
		return nil, err
	}
	if len(p.names) == 0 && p.firstStray.line != 0 {
		return nil, p.errorAt(p.firstStray, malformed(`want a GUID, a space and a "name": is this a node name map?`))
	}
	p.deliverWarnings()
	return p.names, nil
}

type nameMapParser struct {
	*reading
	names      NameMap
	namedOn    map[mad.GUID]int // the line
	entries    int              // with those that name nothing new
	firstStray place
}

func (p *nameMapParser) parse(at place, text string) error {
	if text == "" || text[0] == '#' {
		return nil
	}
	c := cursor{rest: text}
	word := c.span(func(r rune) bool { return !unicode.IsSpace(r) && r != '"' && r != '#' })
	guid, ok := mappedGUID(word, c.sees(`"`))
	if !ok {
		if entryLookalike.MatchString(withoutQuotedText(text)) {
			return malformed(`want a GUID, a space and a "name" at %.60q`, text)
		}
		p.firstStray = cmp.Or(p.firstStray, at)
		return p.countStrayText(text)
	}
	if p.entries++; p.entries > p.maxNames {
		return fmt.Errorf("%w: the limit for a name map is %d entries", ErrTooLarge, p.maxNames)
	}
	mapped := c.mappedName()
	first, seen := p.names[guid]
	switch {
	case c.err != nil:
		return c.err
	case mapped == "":
		p.warn(at, malformed("%v has no name", guid))
	case !seen:
		p.names[guid], p.namedOn[guid] = strings.Clone(mapped), at.line
	case first != mapped:
		p.warn(at, fmt.Errorf("%w: %v keeps the name %.64q from line %d, and not %.64q", ErrDuplicateNode, guid, first, p.namedOn[guid], mapped))
	}
	return nil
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
