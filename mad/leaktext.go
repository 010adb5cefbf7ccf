package mad

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// kindsListed bounds the lines of one group. The groups have no bound, so that the rarest still shows.
const kindsListed = 20

// Error lists the leaks by stack, the largest group first. A group says what
// the MADs were, how long they were held, and what to release or close.
func (r *LeakReport) Error() string {
	leaks := r.tracedLeaks()
	var text strings.Builder
	fmt.Fprintf(&text, "unreleased MAD buffers: %d", len(leaks))
	for i, group := range groupBy(leaks, func(l tracedLeak) provenance { return l.from }) {
		if i > 0 {
			text.WriteByte('\n')
		}
		writeKinds(&text, group)
		from := group[0].from
		text.WriteString("\n    " + from.advice())
		for frame := range strings.Lines(from.stack) {
			text.WriteString("\n      " + strings.TrimSuffix(frame, "\n"))
		}
	}
	if slices.ContainsFunc(leaks, func(l tracedLeak) bool { return l.from.stack == "" }) {
		text.WriteString("\n\n  Stacks are off. To see the lines at fault, run again with " + stacksVariable + "=1.")
	}
	return text.String()
}

// tracedLeaks follows Leaks, which a caller may have filtered, or filled from [Pool.Held].
func (r *LeakReport) tracedLeaks() []tracedLeak {
	known := map[Leak][]tracedLeak{}
	for _, l := range r.traced {
		known[l.Leak] = append(known[l.Leak], l)
	}
	leaks := make([]tracedLeak, len(r.Leaks))
	for i, l := range r.Leaks {
		if same := known[l]; len(same) > 0 {
			leaks[i], known[l] = same[0], same[1:]
		} else {
			leaks[i] = tracedLeak{Leak: l, from: provenance{stack: l.Site}}
		}
	}
	return leaks
}

// groupBy returns the leaks that share a key, the largest group first.
func groupBy[K comparable](leaks []tracedLeak, key func(tracedLeak) K) [][]tracedLeak {
	var groups [][]tracedLeak
	places := map[K]int{}
	for _, l := range leaks {
		place, ok := places[key(l)]
		if !ok {
			place, groups = len(groups), append(groups, nil)
			places[key(l)] = place
		}
		groups[place] = append(groups[place], l)
	}
	slices.SortStableFunc(groups, func(a, b []tracedLeak) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

func writeKinds(text *strings.Builder, group []tracedLeak) {
	kinds, left := groupBy(group, tracedLeak.kind), len(group)
	for _, kind := range kinds[:min(kindsListed, len(kinds))] {
		byAge := func(a, b tracedLeak) int { return oldestFirst(a.Leak, b.Leak) }
		oldest, youngest := slices.MinFunc(kind, byAge), slices.MaxFunc(kind, byAge)
		ages := roundAge(oldest.Age).String()
		if least := roundAge(youngest.Age); least != roundAge(oldest.Age) {
			ages = least.String() + " to " + ages
		}
		fmt.Fprintf(text, "\n  %v: %d held for %s", oldest.kind(), len(kind), ages)
		if oldest.TID != 0 {
			fmt.Fprintf(text, ", first TID %v", oldest.TID)
		}
		left -= len(kind)
	}
	if left > 0 {
		fmt.Fprintf(text, "\n  and %d of other kinds", left)
	}
}

func roundAge(age time.Duration) time.Duration {
	switch {
	case age >= time.Minute:
		return age.Round(time.Second)
	case age >= time.Millisecond:
		return age.Round(time.Millisecond)
	}
	return age.Round(time.Microsecond)
}

// A leakKind is what a leaked MAD was.
type leakKind struct {
	class  Class
	method Method // zero if unknown
	attr   AttrID
}

func (l tracedLeak) kind() leakKind { return leakKind{l.Class, l.method, l.Attr} }

func (k leakKind) String() string {
	if k == (leakKind{}) {
		return "from Pool.Get"
	}
	text := "class " + k.class.String()
	if k.method != 0 {
		text += " " + k.method.String()
	}
	if name := attrName(k.class, k.attr); name != "" {
		return fmt.Sprintf("%s %s (%v)", text, name, k.attr)
	}
	return fmt.Sprintf("%s attribute %v", text, k.attr)
}

// attrName returns the name that package wire has for an attribute, or "".
func attrName(class Class, attr AttrID) string {
	if class == ClassSubnDirected {
		class = ClassSubnLID
	}
	// Notice is the only shared attribute that subnet management has.
	if shared := standardAttrName(0, attr); shared == "Notice" || shared != "" && class != ClassSubnLID {
		return shared
	}
	return standardAttrName(class, attr)
}

func (p provenance) advice() string {
	advice := [...]string{
		heldByCaller:   "Release the Buf",
		heldByPipeline: "Close the Pipeline",
	}[p.holder]
	switch {
	case p.entry != "":
		return advice + " that " + p.entry + " returned at:"
	case p.stack != "":
		return advice + " that was received at:"
	}
	return advice + " before you close the Service."
}
