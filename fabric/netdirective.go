package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

const (
	maxIncludeDepth = 8 // as in ibsim
	maxIncludes     = maxNodes
)

// directive carries out ibsim's include, module or do, and reports whether text is one.
func (p *netParser) directive(line place, text string) (known bool, err error) {
	c := cursor{rest: text}
	switch key := c.span(unicode.IsLetter); {
	case strings.EqualFold(key, "include") && c.sees(`"`), key == "include" && strings.Contains(c.rest, `"`):
		c.span(func(r rune) bool { return r != '"' })
		if path := c.quoted("a file name in double quotes", `"`, strings.Index); c.err == nil {
			c.err = p.include(line, path, p.parse)
		}
	case strings.EqualFold(key, "module") && c.accept("="):
		p.module = c.quoted("a prefix in double quotes", `"`, strings.Index)
	case key == "do":
		c.err = p.command(line, c.rest)
	default:
		return false, nil
	}
	p.node = nil
	return true, c.err
}

// include passes the lines of another file to each. Like ibsim it looks in the
// working directory, and then beside the file that names it.
func (p *netParser) include(line place, path string, each func(place, string) error) error {
	in := p.draft.reading
	in.includes++
	switch {
	case !in.mayInclude:
		return malformed("including %q is not supported in a stream: read the topology from a file", path)
	case in.depth == maxIncludeDepth:
		return fmt.Errorf("%w: the limit for includes is %d deep (does %q include itself?)", ErrTooLarge, maxIncludeDepth, path)
	case in.includes > maxIncludes:
		return fmt.Errorf("%w: the limit for includes is %d", ErrTooLarge, maxIncludes)
	case strings.ContainsFunc(path, unicode.IsControl):
		return malformed("want a file name at %.60q", path)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(cmp.Or(line.included, in.name)), path)
		info, err = os.Stat(path)
	}
	if err != nil {
		return fmt.Errorf("include: %w", err)
	}
	if !info.Mode().IsRegular() { // a device or a pipe may never answer
		return fmt.Errorf("include %q: %w", path, ErrNotText)
	}
	if in.bytes += info.Size(); in.bytes > in.limits.File {
		return fmt.Errorf("%w: the limit for the files that one includes is %d bytes", ErrTooLarge, in.limits.File)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("include: %w", err)
	}
	defer file.Close()
	in.depth++
	defer func() { in.depth-- }()
	return in.lines(file, path, each)
}

// qualify puts the module's prefix on an ID that has none.
func (p *netParser) qualify(id string) string {
	if p.module == "" || strings.Contains(id, "#") {
		return id
	}
	return p.module + "#" + id
}

// A portAlias is a name by which another module cables a port.
type portAlias struct {
	nodeID string
	port   uint8
	masks  rateMasks
}

// alias reads what follows the first bracket in
//
//	@[1] "name" w=2
func (p *netParser) alias(line place, c cursor) error {
	if p.node == nil {
		return errNoNodeAbove
	}
	a := &portAlias{nodeID: p.node.id, port: c.portLabel().number, masks: p.node.masks}
	name := p.module + "@" + c.id()
	p.readOptions(line, &a.masks, &c)
	switch {
	case c.err != nil:
		return c.err
	case p.aliases[name] != nil:
		return fmt.Errorf("%w: the alias %q is already defined", ErrDuplicateNode, name)
	case len(p.aliases) >= p.draft.ports:
		return fmt.Errorf("%w: there are more aliases than ports", ErrTooLarge)
	}
	p.aliases[name] = a
	return nil
}

// resolve returns the ID of the node that name means, and the alias if it is
// one: "module@alias", or "@alias" within the module.
func (p *netParser) resolve(name string) (string, *portAlias) {
	full := name
	if strings.HasPrefix(name, "@") {
		full = p.module + name
	}
	if a := p.aliases[full]; a != nil {
		return a.nodeID, a
	}
	return p.qualify(name), nil
}
