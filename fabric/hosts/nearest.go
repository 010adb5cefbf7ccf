package hosts

import (
	"slices"
	"strings"

	"github.com/madstack/madstack/internal/nodename"
)

// nearest returns the names that the fewest typing mistakes would turn into name.
func (r *Resolver) nearest(name string) (names []string) {
	const maxSuggestions, maxMistakes, maxLength = 3, 2, 128
	name = strings.TrimSuffix(name, portsForm.FindString(name))
	if nodename.Parse(name) != (nodename.Name{Text: name}) || len(name) > maxLength {
		return nil // an address that is one digit off is simply another node's
	}
	typed := nodename.Key(name)
	fewest := min(maxMistakes, len(typed)/2)
	for _, n := range r.snapshot.Nodes {
		spellings := []string{ShortName(n)}
		if h := r.hostOf[n.Index]; h != nil && strings.Contains(name, ":") {
			spellings = []string{h.Name + ":" + device(n)}
		} else if h != nil {
			spellings = append(spellings, h.Name)
		}
		for _, spelling := range spellings {
			if spelling == "" || max(len(spelling)-len(typed), len(typed)-len(spelling)) > fewest {
				continue
			}
			switch mistakes := editDistance(typed, nodename.Key(spelling)); {
			case mistakes < fewest:
				fewest, names = mistakes, append(names[:0], spelling)
			case mistakes == fewest:
				names = append(names, spelling)
			}
		}
	}
	slices.SortFunc(names, nodename.Compare)
	names = slices.Compact(names)
	return names[:min(len(names), maxSuggestions)]
}

// editDistance counts the bytes to add, drop or change, and the neighbours to swap, to make b of a.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(previous[j], previous[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = previous[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
