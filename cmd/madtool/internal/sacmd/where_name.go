package sacmd

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// nameColumn returns a column with the name of the port that find gives. A condition on it goes to the resolver.
func (l *listing) nameColumn(name string, find portFinder) output.Column[[]byte] {
	l.finders[name] = find
	return output.Text(name, func(row []byte) string { return nameOf(find(row)) })
}

// columnMatcher returns a check of the conditions on added columns.
func (l *listing) columnMatcher(ctx context.Context, a *cli.App) (func(row []byte) bool, error) {
	var tests []func(row []byte) bool
	for name, value := range l.filter.columns {
		test := columnTest(l.layout.Pick(name)[0], value)
		if l.finders[name] != nil && strings.TrimSpace(value) != "" {
			asPrinted := test // also finds a node that calls itself by another's address
			named, err := l.nameTest(ctx, a, name, value)
			if err != nil {
				return nil, err
			}
			test = func(row []byte) bool { return named(row) || asPrinted(row) }
		}
		tests = append(tests, test)
	}
	return func(row []byte) bool {
		return !slices.ContainsFunc(tests, func(test func([]byte) bool) bool { return !test(row) })
	}, nil
}

// nameTest keeps the rows whose port in a name column is among those that text means.
func (l *listing) nameTest(ctx context.Context, a *cli.App, column, text string) (func(row []byte) bool, error) {
	matches, err := l.filterMatches(ctx, a, column, text)
	if err != nil {
		return nil, err
	}
	// A row gives a switch by its port 0, and the number of its port in a column beside the name.
	numberColumn := strings.TrimSuffix(column, "name") + "port"
	at := slices.IndexFunc(l.layout.Columns, func(c output.Column[[]byte]) bool { return c.Name == numberColumn })
	wanted, byNumber := map[hosts.Match]bool{}, false
	for _, m := range matches {
		wanted[m], byNumber = true, byNumber || m.Port != nil && m.Node.IsSwitch()
	}
	if byNumber && at < 0 {
		return nil, cli.Usagef("--where %s: %q names ports of a switch, but these rows have no column %s", column, text, numberColumn)
	}
	find := l.finders[column]
	return func(row []byte) bool {
		p := find(row)
		if p == nil {
			return false
		}
		node := p.Node
		if byNumber && node.IsSwitch() {
			number, _ := strconv.Atoi(string(l.layout.Columns[at].Append(nil, row))) // the column holds nothing else
			p = node.Port(number)
		}
		return wanted[hosts.Match{Node: node}] || wanted[hosts.Match{Node: node, Port: p}]
	}, nil
}

// filterMatches resolves a name for a filter, which may well keep several nodes that share a name, or none.
func (l *listing) filterMatches(ctx context.Context, a *cli.App, column, text string) ([]hosts.Match, error) {
	nodes, err := l.nodeTable(ctx)
	if err != nil {
		return nil, err
	}
	matches, err := nodes.resolve(ctx, text)
	if shared, ok := errors.AsType[*hosts.AmbiguousError](err); ok && shared.Name == strings.TrimSpace(text) {
		return nodesOf(shared.Matches), nil
	}
	if errors.Is(err, hosts.ErrNotFound) {
		a.Notef("--where %s: %v", column, err)
		return matches, nil
	}
	return matches, err
}

func nodesOf(ports []*snapshot.Port) []hosts.Match {
	matches := make([]hosts.Match, len(ports))
	for i, p := range ports {
		matches[i].Node = p.Node
	}
	return matches
}
