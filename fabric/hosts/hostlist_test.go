package hosts_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/hosts"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                    "",
		" a, b\r\nc,,a ":      "a b c a",
		"n[08-11, 9]":         "n08 n09 n10 n11 n9",
		"n[9-10],n[099-100]":  "n9 n10 n099 n100",
		"r[1-2]n[01,03]-ib":   "r1n01-ib r1n03-ib r2n01-ib r2n03-ib",
		"größe[0]\u00a0[1-2]": "größe0 1 2",
	} {
		if got, err := hosts.Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestExpandRefusesBeforeItMakesNames(t *testing.T) {
	for cause, lists := range map[error][]string{
		hosts.ErrMalformed: {"n[1", "n1]", "n[]", "n[a]", "n[3-1]", "n[1-]", "n[-1]", "n[1,]", "n[[1]]", "n[1-2-3]", "n[+1]", "n[1-99999999999999999999]", strings.Repeat("[1]", 33)},
		hosts.ErrTooLarge: {
			"n[0-1000000]", "n[1-1000000],a", "r[1-1001]n[1-1000]", "n[0-9223372036854775807,0-9223372036854775807]",
			strings.Repeat("[0-4294967295]", 2), strings.Repeat("n", 1000) + "[1-1000000]",
		},
	} {
		for _, list := range lists {
			var err error
			if allocs := testing.AllocsPerRun(1, func() { _, err = hosts.Expand(list) }); !errors.Is(err, cause) || allocs > 200 {
				t.Errorf("%.40q: got %v after %v allocations, want %v", list, err, allocs, cause)
			}
		}
	}
}

func TestFold(t *testing.T) {
	for names, want := range map[string]string{
		"":                          "",
		"b a b":                     "a,b",
		"n2 n1 n01 n02 n2":          "n[1-2,01-02]",
		"n9 n10 n11":                "n[9-11]",
		"n099 n100":                 "n[099-100]",
		"r10n1 r9n2 r10n2 r9n1 r9n": "r9n,r[9-10]n[1-2]",
		"r1n1 r2n1":                 "r[1-2]n[1]",
		"r1n1 r1n2 r2n1":            "r1n[1-2],r2n1",
		"n1-ib n2-ib":               "n1-ib,n2-ib",
		"a,gpu[1-9] $(x) \x1b":      "%1B,%24%28x%29,a%2Cgpu%5B1-9%5D",
	} {
		if got := hosts.Fold(strings.Split(names, " ")); got != want {
			t.Errorf("Fold(%q) = %q, want %q", names, got, want)
		}
	}
}

func TestFoldedNamesExpandToThemselves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		names := make([]string, random.IntN(80))
		for i := range names {
			for range 1 + random.IntN(3) {
				names[i] += fmt.Sprintf("%s%0*d", []string{"n", "-r", ""}[random.IntN(3)], random.IntN(4), 7+random.IntN(5))
			}
		}
		list := hosts.Fold(names)
		got, err := hosts.Expand(list)
		slices.Sort(got)
		if slices.Sort(names); err != nil || !slices.Equal(got, slices.Compact(names)) {
			t.Fatalf("%s expands to %q, %v; want %q", list, got, err, names)
		}
	}
}

func BenchmarkExpandAndFoldTheLimit(b *testing.B) {
	for b.Loop() {
		names, err := hosts.Expand("r[1-1000]n[0001-1000]")
		if list := hosts.Fold(names); err != nil || list != "r[1-1000]n[0001-1000]" {
			b.Fatalf("%.80s, %v", list, err)
		}
	}
}
