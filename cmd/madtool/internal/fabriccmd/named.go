package fabriccmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// refuseEmptyNames keeps an unset shell variable from passing for the whole fabric.
func refuseEmptyNames(names []string) error {
	if slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return cli.Usagef("NODE is empty")
	}
	return nil
}

// resolveNames returns what the names mean in s, or every node if there are none.
func resolveNames(a *cli.App, s *snapshot.Snapshot, names []string) (matches []hosts.Match, err error) {
	if len(names) == 0 {
		for _, n := range s.Nodes {
			matches = append(matches, hosts.Match{Node: n})
		}
		return matches, nil
	}
	matches, err = hosts.NewResolver(s).Resolve(names...)
	switch {
	case cli.IsBadHostlist(err):
		return nil, cli.WithStatus(cli.ExitUsage, err)
	case errors.Is(err, hosts.ErrNotFound) && noteCablingGaps(a, s) > 0:
		return nil, fmt.Errorf("%w; it may be in a part of the fabric that did not answer", err)
	}
	return matches, err
}

// noteCablingGaps says on stderr what is missing of the nodes and cables, and returns the number of such gaps.
func noteCablingGaps(a *cli.App, s *snapshot.Snapshot) (count int) {
	for _, gap := range s.Gaps {
		if isCablingGap(gap) {
			a.Notef("%v: %v", gap.Port, gap.Err)
			count++
		}
	}
	return count
}

func isCablingGap(gap snapshot.Gap) bool {
	switch gap.Missing {
	case snapshot.ItemNeighbour, snapshot.ItemDescription, snapshot.ItemSwitchInfo, snapshot.ItemPortInfo, snapshot.ItemMellanox:
		return true
	}
	return false
}

// portsOfMatches returns each port of the matches that keep accepts, once. Keep is told whether the port itself was named.
func portsOfMatches(matches []hosts.Match, keep func(p *snapshot.Port, named bool) bool) (ports []*snapshot.Port) {
	seen := map[*snapshot.Port]bool{}
	for _, m := range matches {
		for _, p := range m.Ports() {
			if keep(p, m.Port != nil) && !seen[p] {
				seen[p], ports = true, append(ports, p)
			}
		}
	}
	return ports
}
