package fuzz

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/sim"
)

// FuzzHostlist wants a list to fold and expand to the same names, and the resolver to find something or say why not.
func FuzzHostlist(f *testing.F) {
	for _, seed := range []string{"gpu[01-08,12]", "r[1-2]n[09-10]-ib,r1n9", "n1 n01 n001 n2", "leaf0[1-2]/1-3,7", "g*:mlx5_?", "0,1,33", "a,\x1b[1]"} {
		f.Add(seed)
	}
	resolver := hosts.NewResolver(sim.Demo().Snapshot())
	plain, longRange := regexp.MustCompile(`^[\w.:/+@-]*$`), regexp.MustCompile(`-\d{4}`)
	f.Fuzz(func(t *testing.T, list string) {
		if strings.Count(list, "[") > 2 || longRange.MatchString(list) {
			t.Skip("may stand for too many names to be quick")
		}
		matches, err := resolver.Resolve(list)
		if _, ambiguous := errors.AsType[*hosts.AmbiguousError](err); err != nil && !ambiguous {
			checkInert(t, err)
		} else if err == nil && len(matches) == 0 {
			t.Fatal("no match and no error")
		}
		names, err := hosts.Expand(list)
		if err != nil {
			checkInert(t, err)
			return
		}
		folded := hosts.Fold(names)
		again, err := hosts.Expand(folded)
		slices.Sort(names)
		slices.Sort(again)
		names = slices.Compact(names)
		if err != nil || len(again) > len(names) || plain.MatchString(strings.Join(names, "")) && !slices.Equal(again, names) {
			t.Fatalf("%q folds to %q, which gives %q, %v", names, folded, again, err)
		}
	})
}
