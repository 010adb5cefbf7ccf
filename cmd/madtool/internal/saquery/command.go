// Package saquery has the command line, output and exit statuses of the saquery
// in rdma-core 44. docs/saquery.md lists where it departs from them.
package saquery

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/sa"
)

// Settings are the options that the caller acts on, in opening the port and the SA client.
type Settings struct {
	CA       string
	Port     uint8
	Timeout  time.Duration
	SA       sa.Config
	NameMap  string // a path; empty unless the command line gives one
	ShowKeys bool
}

// A Console is how a command reaches its user.
type Console struct {
	Stdout io.Writer
	// Warn reports input that saquery would misread in silence.
	Warn func(format string, args ...any)
	// Ask prompts for a secret.
	Ask func(prompt string) (string, error)
	// OptionsFirst ends the options at the first operand, as POSIXLY_CORRECT does.
	OptionsFirst bool
}

// A Command is a parsed command line.
type Command struct {
	Settings
	console Console

	report   report // if set, it runs in place of query
	query    *query
	nodeView nodeView
	filters  filters
	pathEnds [2]string // of --src-to-dst
	operands []string
}

// These errors of [Parse] ask the caller to print [Usage], or its version.
var (
	ErrHelp    = errors.New("help was asked for")
	ErrVersion = errors.New("the version was asked for")
)

// The exit statuses. Most are Linux's errno values.
const (
	ExitUsage    = 2
	exitIO       = 5
	exitInvalid  = 22
	exitNotFound = 64
	exitTimeout  = 110
	exitFatal    = 255
)

type exitError struct {
	error
	status int
}

func (e *exitError) Unwrap() error { return e.error }

func failf(status int, format string, args ...any) error {
	return &exitError{fmt.Errorf(format, args...), status}
}

// ExitStatus returns the status with which saquery ends after err. An error
// that comes from neither [Parse] nor [Command.Run] is a failure to reach the SA.
func ExitStatus(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	switch {
	case err == nil, errors.Is(err, ErrVersion):
		return 0
	case errors.Is(err, ErrHelp):
		return ExitUsage
	}
	return exitFatal
}

// queryFailed gives the error of a request its exit status.
func queryFailed(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, mad.ErrTimeout):
		return &exitError{err, exitTimeout}
	}
	return &exitError{err, exitIO}
}

// Parse reads a command line, without the program's name.
func Parse(args []string, defaults Settings, console Console) (*Command, error) {
	c := &Command{Settings: defaults, console: console, filters: filters{}}
	if err := c.scan(args); err != nil {
		return nil, err
	}
	if c.query == nil && c.report == nil {
		c.query = findQuery("NR")
		if len(c.operands) > 0 {
			if named := findQuery(c.operands[0]); named != nil {
				c.query, c.operands = named, c.operands[1:]
			}
		}
	}
	if err := c.checkNodeView(); err != nil {
		return nil, err
	}
	return c, nil
}
