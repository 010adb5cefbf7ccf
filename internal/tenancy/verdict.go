package tenancy

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
)

// An Answer says whether two ports or hosts can talk.
type Answer string

// The answers.
const (
	Yes     Answer = "yes"
	Likely  Answer = "likely" // nothing in a file stops them, but it holds no path records
	Partly  Answer = "partly" // some of their ports or partitions work, and some do not
	No      Answer = "no"
	Unknown Answer = "unknown" // something that decides it could not be read
)

// A Reason is one of the things that talking takes, in the order in which they are examined.
type Reason uint8

// The reasons.
const (
	PortState Reason = iota + 1
	PKey
	Route
	PathRecord
)

// String returns the reason in snake_case, and "" for none.
func (r Reason) String() string {
	return [...]string{"", "port_state", "pkey", "route", "path_record"}[r]
}

// A Verdict is an answer and, unless that is [Yes], the first reason for it.
type Verdict struct {
	Answer Answer
	Reason Reason
	Detail string
	// PKeys has the partitions in which some of the ports can talk.
	PKeys []mad.PKey
}

var passed = Verdict{Answer: Yes}

func verdictf(answer Answer, reason Reason, format string, args ...any) Verdict {
	return Verdict{Answer: answer, Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// Fails reports whether something is known not to work.
func (v Verdict) Fails() bool { return v.Answer == No || v.Answer == Partly }

// allOf judges what needs every one of the verdicts. A known failure outweighs a doubt before it.
func allOf(verdicts ...Verdict) Verdict {
	for _, answer := range []Answer{No, Unknown, Likely} {
		if v, ok := first(verdicts, func(v Verdict) bool { return v.Answer == answer }); ok {
			return v
		}
	}
	return passed
}

// together judges ways of talking that should each work, and that do not depend on each other.
func together(verdicts []Verdict) Verdict {
	var working []mad.PKey
	for _, v := range verdicts {
		working = append(working, v.PKeys...)
	}
	v, fails := first(verdicts, Verdict.Fails)
	doubt, doubts := first(verdicts, func(v Verdict) bool { return v.Answer == Unknown })
	switch {
	case fails && working != nil:
		v.Answer = Partly
	case doubts:
		v = doubt
	case !fails:
		v = allOf(verdicts...)
	}
	slices.Sort(working)
	v.PKeys = slices.Compact(working)
	return v
}

// first returns the verdict with the earliest reason, of those that match.
func first(verdicts []Verdict, match func(Verdict) bool) (found Verdict, ok bool) {
	for _, v := range verdicts {
		if match(v) && (!ok || v.Reason < found.Reason) {
			found, ok = v, true
		}
	}
	return found, ok
}
