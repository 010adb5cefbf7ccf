package saquery

import (
	"slices"
	"strings"
)

// scan applies the options in order and gathers the operands, as GNU getopt_long does.
func (c *Command) scan(args []string) (err error) {
	for len(args) > 0 && err == nil {
		word, rest := args[0], args[1:]
		switch {
		case word == "--":
			c.operands = append(c.operands, rest...)
			return nil
		case strings.HasPrefix(word, "--"):
			args, err = c.scanLong(word[2:], rest)
		case len(word) > 1 && word[0] == '-':
			args, err = c.scanLetters(word[1:], rest)
		case c.console.OptionsFirst:
			c.operands = args
			return nil
		default:
			c.operands, args = append(c.operands, word), rest
		}
	}
	return err
}

func (c *Command) scanLong(word string, rest []string) ([]string, error) {
	name, value, joined := strings.Cut(word, "=")
	o, err := findLong(name)
	switch {
	case err != nil:
		return nil, err
	case o.value == "" && joined:
		return nil, failf(ExitUsage, "--%s takes no value", o.name)
	case o.value == "" || joined:
		return rest, o.apply(c, o.name, value)
	}
	return c.applyToNext(o, rest)
}

func (c *Command) scanLetters(letters string, rest []string) ([]string, error) {
	for at, letter := range letters {
		i := slices.IndexFunc(options, func(o option) bool { return o.letter == letter })
		if i < 0 {
			return nil, failf(ExitUsage, "unknown option %q", "-"+string(letter))
		}
		o, joined := options[i], letters[at+1:]
		switch {
		case o.value != "" && joined != "":
			return rest, o.apply(c, o.name, joined)
		case o.value != "":
			return c.applyToNext(o, rest)
		}
		if err := o.apply(c, o.name, ""); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func (c *Command) applyToNext(o option, rest []string) ([]string, error) {
	if len(rest) == 0 {
		return nil, failf(ExitUsage, "--%s needs a value: %s", o.name, o.value)
	}
	return rest[1:], o.apply(c, o.name, rest[0])
}

// findLong takes an option's name, or a start that no other has.
func findLong(start string) (option, error) {
	var found option
	var names []string
	for _, o := range options {
		switch {
		case o.name == start:
			return o, nil
		case !strings.HasPrefix(o.name, start):
		case o.name == pkeyIndexOption && len(names) > 0: // version 44 lacks it, so --pke means --pkey
		default:
			found, names = o, append(names, "--"+o.name)
		}
	}
	switch len(names) {
	case 0:
		return found, failf(ExitUsage, "unknown option %q", "--"+start)
	case 1:
		return found, nil
	}
	return found, failf(ExitUsage, "%q could be any of %s", "--"+start, strings.Join(names, ", "))
}
