package web

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
)

// word matches a word of a name, or else one separator.
var word = regexp.MustCompile(`(?s)[\pL\pN]+|.`)

// stem returns the words with which all the names begin: "LG01" of "LG01-01" and "LG01-02".
func stem(names []string) string {
	head, _ := sharedWords(names)
	return strings.TrimRight(head, " -_./:")
}

// glob returns a pattern of the words with which the names begin and end, such as
// "leaf-*-02". It is empty unless they differ, and end alike.
func glob(names []string) string {
	if head, tail := sharedWords(names); tail != "" {
		return head + "*" + tail
	}
	return ""
}

// numberPods calls pods by their numbers, if those are all that tells their names apart.
func numberPods(groups []*group) {
	const digits = "0123456789"
	if len(groups) < 2 {
		return
	}
	shared := strings.TrimRight(groups[0].Name, digits)
	if slices.ContainsFunc(groups, func(g *group) bool {
		return g.Kind != podGroup || g.Name == shared || strings.TrimRight(g.Name, digits) != shared
	}) {
		return
	}
	for _, g := range groups {
		g.Name = g.Name[len(shared):]
	}
}

// sharedWords returns what all the names begin with, and what the rest of each ends with.
func sharedWords(names []string) (head, tail string) {
	split := make([][]string, len(names))
	for i, name := range names {
		split[i] = word.FindAllString(name, -1)
	}
	first := split[0]
	shortest := len(slices.MinFunc(split, func(a, b []string) int { return len(a) - len(b) }))
	var h, t int
	for h < shortest && !slices.ContainsFunc(split, func(w []string) bool { return w[h] != first[h] }) {
		h++
	}
	for h+t < shortest && !slices.ContainsFunc(split, func(w []string) bool { return w[len(w)-1-t] != first[len(first)-1-t] }) {
		t++
	}
	return strings.Join(first[:h], ""), strings.Join(first[len(first)-t:], "")
}

// nameList returns a hostlist if that is short and needs no escapes, and otherwise the first name and a count.
func nameList(names []string) string {
	const longest = 48
	if len(names) == 1 {
		return names[0]
	}
	if list := hosts.Fold(names); len(list) <= longest && !strings.Contains(list, "%") {
		return list
	}
	return fmt.Sprintf("%s +%d", names[0], len(names)-1)
}
