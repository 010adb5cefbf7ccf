package analysis

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/qp1/pm"
)

// A Policy is what a site puts up with. Its zero value puts up with nothing.
type Policy struct {
	// Thresholds has the highest count that is no finding. It is 0 for an error
	// counter that is not listed. [pm.XmitWait] is judged only if it is listed.
	Thresholds map[pm.Counter]uint64
	// Accept lists the known findings.
	Accept []Acceptance
}

// An Acceptance keeps known findings out of the verdict.
type Acceptance struct {
	Problem Problem
	// Name is a node, port, host, hostlist or glob, or "" for anywhere. A finding
	// that stands for several ports or hosts is accepted only if all are named.
	Name string
	// Line is its place in the policy's file, or 0.
	Line int
}

// String returns the acceptance as a policy file has it.
func (a Acceptance) String() string {
	if a.Name == "" {
		return fmt.Sprint("accept ", a.Problem)
	}
	return fmt.Sprintf("accept %s %q", a.Problem, a.Name)
}

// Parts returns what has to be read for [Check] to apply all of p, and every rule that needs only the snapshot.
func (p Policy) Parts() snapshot.Parts {
	parts := snapshot.Managers | snapshot.Errors | snapshot.PKeys
	if _, set := p.Thresholds[pm.XmitWait]; set {
		parts |= snapshot.Traffic
	}
	return parts
}

// ErrMalformedPolicy is wrapped by the error for a line of a policy that means nothing.
var ErrMalformedPolicy = errors.New("malformed policy")

var policyLimits = textfile.Limits{File: 4 << 20, Line: 64 << 10}

// ReadPolicy reads a policy of up to 4 MiB, which errors call name. An error_thresholds file of ibqueryerrors is one:
//
//	# The highest count that is no finding, by our name for the counter or ibqueryerrors'.
//	symbol_errors = 10
//	LinkDownedCounter=2
//	accept down_link leaf04/7 gpu[01-08] "gpu09 mlx5_0"
//	accept unnamed_adapter
func ReadPolicy(r io.Reader, name string) (Policy, error) {
	p := Policy{Thresholds: map[pm.Counter]uint64{}}
	line, err := textfile.Lines(r, policyLimits, func(line int, text string) error {
		if err := p.readLine(line, text); err != nil {
			return fmt.Errorf("%w: %w", ErrMalformedPolicy, err)
		}
		return nil
	})
	switch {
	case err == nil:
		return p, nil
	case line == 0:
		return Policy{}, fmt.Errorf("%s: %w", name, err)
	}
	return Policy{}, fmt.Errorf("%s:%d: %w", name, line, err)
}

func (p *Policy) readLine(line int, text string) error {
	words, err := splitWords(text)
	if err != nil || len(words) == 0 {
		return err
	}
	if strings.EqualFold(words[0], "accept") {
		return p.readAcceptance(line, words[1:])
	}
	setting, _, _ := strings.Cut(text, "#")
	key, value, ok := strings.Cut(setting, "=")
	if !ok {
		return fmt.Errorf("found %.40q, want COUNTER = NUMBER or accept PROBLEM [NAMES]", text)
	}
	return p.readThreshold(strings.TrimSpace(key), strings.TrimSpace(value))
}

func (p *Policy) readThreshold(key, value string) error {
	counter, ok := counterNamed(key)
	if !ok {
		return fmt.Errorf("unknown counter %.40q, want one such as symbol_errors or SymbolErrorCounter", key)
	}
	threshold, err := strconv.ParseUint(value, 0, 64) // ibqueryerrors takes hex and octal too
	if err != nil {
		return fmt.Errorf("the threshold of %v is %.40q, want a whole number of 0 or more", counter, value)
	}
	p.Thresholds[counter] = threshold // the last one counts, as in ibqueryerrors
	return nil
}

func (p *Policy) readAcceptance(line int, words []string) error {
	if len(words) == 0 {
		return errors.New("accept needs a problem, such as down_link")
	}
	problem, names := Problem(strings.ToLower(words[0])), words[1:]
	if problem.rank() < 0 {
		return fmt.Errorf("unknown problem %.40q, want one such as down_link", words[0])
	}
	if len(names) == 0 {
		p.Accept = append(p.Accept, Acceptance{Problem: problem, Line: line})
	}
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			return errors.New("a name is empty")
		}
		p.Accept = append(p.Accept, Acceptance{problem, name, line})
	}
	return nil
}

// closingQuotes includes the quotes that a word processor puts in.
var closingQuotes = map[rune]rune{'"': '"', '\'': '\'', '“': '”', '‘': '’'}

// splitWords splits a line at the spaces outside quotes, up to a word that starts with #.
func splitWords(text string) (words []string, err error) {
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		if text == "" || text[0] == '#' {
			return words, nil
		}
		first, size := utf8.DecodeRuneInString(text)
		if closing, quoted := closingQuotes[first]; quoted {
			word, rest, closed := strings.Cut(text[size:], string(closing))
			if !closed {
				return nil, fmt.Errorf("the quote in %.40q is not closed", text)
			}
			words, text = append(words, word), rest
			continue
		}
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
}

// ibqueryerrorsNames has the counters' names in an error_thresholds file.
var ibqueryerrorsNames = map[pm.Counter]string{
	pm.SymbolErrors: "SymbolErrorCounter", pm.LinkErrorRecoveries: "LinkErrorRecoveryCounter", pm.LinkDowned: "LinkDownedCounter",
	pm.RcvErrors: "PortRcvErrors", pm.RcvRemotePhysicalErrors: "PortRcvRemotePhysicalErrors", pm.RcvSwitchRelayErrors: "PortRcvSwitchRelayErrors",
	pm.XmitDiscards: "PortXmitDiscards", pm.XmitConstraintErrors: "PortXmitConstraintErrors", pm.RcvConstraintErrors: "PortRcvConstraintErrors",
	pm.LinkIntegrityErrors: "LocalLinkIntegrityErrors", pm.BufferOverruns: "ExcessiveBufferOverrunErrors",
	pm.VL15Dropped: "VL15Dropped", pm.QP1Dropped: "QP1Dropped", pm.XmitWait: "PortXmitWait",
}

func counterNamed(name string) (pm.Counter, bool) {
	for _, counter := range judgedCounters {
		if strings.EqualFold(name, counter.String()) || strings.EqualFold(name, ibqueryerrorsNames[counter]) {
			return counter, true
		}
	}
	return 0, false
}
