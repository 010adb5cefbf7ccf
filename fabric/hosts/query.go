package hosts

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
)

// maxGlobs bounds the work of one query, as each glob is tried on every node.
const maxGlobs = 256

// A query gathers the matches of one call to [Resolver.Resolve].
type query struct {
	*Resolver
	matches []Match
	missing []string
	seen    map[Match]bool
	done    map[string]bool
	globs   int
}

var (
	routeForm = regexp.MustCompile(`^0(,[\d, ]*)?$`)
	spanForm  = regexp.MustCompile(`^\d+(-\d+)?$`)
	portsForm = regexp.MustCompile(`/[\d,-]+$`)
)

// add takes one argument.
func (q *query) add(text string) error {
	if matches, err := q.whole(text); err != nil || matches != nil {
		q.keep(matches...)
		return err
	}
	if routeForm.MatchString(text) {
		p, err := q.follow(text)
		if err == nil {
			q.keep(addressed(p))
		}
		return err
	}
	names, err := expand(splitTerms(text))
	if err != nil {
		return err
	}
	if len(names) == 0 {
		q.missing = append(q.missing, text)
	}
	for _, name := range names {
		if q.done[name] {
			continue
		}
		q.done[name] = true
		matches, err := q.ports(name)
		if err != nil {
			return err
		}
		if q.keep(matches...); matches == nil {
			q.missing = append(q.missing, name)
		}
	}
	return nil
}

func (q *query) keep(matches ...Match) {
	for _, m := range matches {
		if !q.seen[m] {
			q.seen[m], q.matches = true, append(q.matches, m)
		}
	}
}

// splitTerms splits at commas only, as descriptions have spaces. The 12 of "leaf04/1-8,12"
// stays a port: read as a LID, it would name a node that nobody meant.
func splitTerms(text string) (terms []string) {
	pieces := splitOutsideBrackets(text, func(r rune) bool { return r == ',' })
	for len(pieces) > 0 {
		n := 1
		if strings.Contains(pieces[0], "/") {
			for n < len(pieces) && spanForm.MatchString(pieces[n]) {
				n++
			}
		}
		terms, pieces = append(terms, strings.Join(pieces[:n], ",")), pieces[n:]
	}
	return terms
}

// ports resolves a name that may end in a list of ports. It returns nil if nothing has the name.
func (q *query) ports(name string) (ports []Match, err error) {
	if matches, err := q.whole(name); err != nil || matches != nil {
		return matches, err
	}
	list := portsForm.FindString(name)
	if list == "" {
		return q.adapters(name)
	}
	spans, err := parseSpans(list[1:])
	if err != nil {
		return nil, fmt.Errorf("the ports of %.80q: %w", name, err)
	}
	name = strings.TrimSuffix(name, list)
	nodes, err := q.whole(name)
	if err == nil && nodes == nil {
		nodes, err = q.adapters(name)
	}
	for _, m := range nodes {
		var named [256]bool
		for _, s := range spans {
			for number := s.first; number <= s.last; number++ {
				p := m.Node.Port(int(min(number, 256)))
				if p == nil {
					return nil, fmt.Errorf("%q has no port %d: its highest is %d", m.Node.Name(), number, len(m.Node.Ports)-1)
				}
				if !named[number] {
					named[number], ports = true, append(ports, Match{m.Node, p})
				}
			}
		}
	}
	return ports, err
}

// adapters resolves a name that was not found whole: HOST:DEVICE, a glob, or both.
func (q *query) adapters(name string) ([]Match, error) {
	key := nodename.Key(name)
	host, wanted, hasDevice := strings.Cut(key, ":")
	if !strings.ContainsAny(key, "*?") {
		if h := q.hosts[host]; h != nil && hasDevice {
			return onlyOne(name, filter(h.Adapters, func(n *snapshot.Node) bool { return nodename.Key(device(n)) == wanted }))
		}
		return nil, nil
	}
	if q.globs++; q.globs > maxGlobs {
		return nil, fmt.Errorf("%w: the limit of %d globs is passed at %.80q", ErrTooLarge, maxGlobs, name)
	}
	// Short names come first, or m* would take in every "MF0;leaf01:MQM9700/U1" with mgmt01.
	matches := filter(q.snapshot.Nodes, func(n *snapshot.Node) bool {
		if h := q.hostOf[n.Index]; h != nil {
			return matchGlob(host, h.Name) && (!hasDevice || matchGlob(wanted, device(n)))
		}
		return n.IsSwitch() && matchGlob(key, ShortName(n))
	})
	if matches == nil {
		matches = filter(q.snapshot.Nodes, func(n *snapshot.Node) bool { return matchGlob(key, n.Name()) || matchGlob(key, n.Description) })
	}
	return matches, nil
}

// onlyOne refuses adapters that cannot be told apart, as their description would be.
func onlyOne(name string, matches []Match) ([]Match, error) {
	if len(matches) < 2 {
		return matches, nil
	}
	err := &AmbiguousError{Name: name}
	for _, m := range matches {
		err.Matches = append(err.Matches, m.EndPorts()...)
	}
	return nil, err
}

func filter(nodes []*snapshot.Node, keep func(*snapshot.Node) bool) (matches []Match) {
	for _, n := range nodes {
		if keep(n) {
			matches = append(matches, Match{Node: n})
		}
	}
	return matches
}

// matchGlob knows * and ?. Unlike path.Match, it lets them match the slash that descriptions have.
func matchGlob(glob, name string) bool {
	pattern, text := []rune(glob), []rune(nodename.Key(name))
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume, p = p, t, p+1
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[p:]), "*") == ""
}
