package saquery

import (
	"fmt"
	"math"
	"strings"

	"github.com/madstack/madstack/mad"
)

const (
	pkeyIndexOption = "pkey-idx"
	allPaths        = 0x7f // the largest NumbPath
)

type option struct {
	name   string
	letter rune   // 0 if it has none
	value  string // empty if it takes none
	help   string
	apply  action
}

type action func(c *Command, name, value string) error

var options = []option{
	{"p", 'p', "", "the query PR", selectQuery("PR")},
	{"S", 'S', "", "the query SR", selectQuery("SR")},
	{"I", 'I', "", "the query IIR", selectQuery("IIR")},
	{"x", 'x', "", "the query LR", selectQuery("LR")},
	{"c", 'c', "", "the query CPI", selectReport((*run).classPortInfo)},
	{"N", 'N', "", "node records: all, or those of the name given", selectReport((*run).nodes)},
	{"L", 'L', "", "every LID of the name given", selectNodes(viewLIDs)},
	{"l", 'l', "", "the first LID of the name given", selectNodes(viewFirstLID)},
	{"G", 'G', "", "every port GUID of the name given", selectNodes(viewGUIDs)},
	{"O", 'O', "", "the name of the base LID given", selectNodes(viewNameOfLID)},
	{"U", 'U', "", "the name of the port GUID given", selectNodes(viewNameOfGUID)},
	{"list", 'D', "", "the LID and name of every adapter port", selectNodes(viewAdapters)},
	{"s", 's', "", "the ports with a subnet manager, enabled or not", selectReport((*run).managers)},
	{"g", 'g', "", "multicast groups", selectReport((*run).groups)},
	{"m", 'm', "", "multicast members: all, or those of the MLID given", selectReport((*run).members)},
	{"src-to-dst", 0, "SRC:DST", "paths between two LIDs or names", setPathEnds},
	{"sgid-to-dgid", 0, "GID-GID", "paths between two GIDs", setPathGIDs},

	{"slid", 0, "LID", "PR: source", nonzeroFilter("slid", 16)},
	{"dlid", 0, "LID", "PR: destination", nonzeroFilter("dlid", 16)},
	{"sgid", 0, "GID", "PR: source", gidFilter("sgid")},
	{"dgid", 0, "GID", "PR: destination", gidFilter("dgid")},
	{"service_id", 0, "ID", "PR: service", nonzeroFilter("service_id", 64)},
	{"reversible", 'r', "0|1", "PR: 1 demands a path that works both ways", numberFilter("reversible", 1)},
	{"numb_path", 'n', "N", "PR: the most paths for each pair", numberFilter("numb_path", 7)},
	{"qos_class", 'Q', "N", "PR: QoS class", numberFilter("qos_class", 12)},
	{"mlid", 0, "LID", "MCMR: group", nonzeroFilter("mlid", 16)},
	{"mgid", 0, "GID", "MCMR: group", gidFilter("mgid")},
	{"gid", 0, "GID", "MCMR: member", gidFilter("port_gid")},
	{"qkey", 'q', "KEY", "MCMR: Q_Key", prompted("Q_Key", nonzeroFilter("qkey", 32))},
	{"scope", 0, "N", "MCMR: scope", nonzeroFilter("scope", 4)},
	{"join_state", 'J', "BITS", "MCMR: kinds of membership", nonzeroFilter("join_state", 4)},
	{"proxy_join", 'X', "0|1", "MCMR: whether another port made the join", numberFilter("proxy_join", 1)},
	{"pkey", 0, "KEY", "PR, MCMR: partition", prompted("P_Key", nonzeroFilter("pkey", 16))},
	{"sl", 0, "N", "PR, MCMR: service level", numberFilter("sl", 4)},
	{"mtu", 'M', "BYTE", "PR, MCMR: MTU", selectorFilter("mtu")},
	{"rate", 'R', "BYTE", "PR, MCMR: rate", selectorFilter("rate")},
	{"pkt_lifetime", 0, "BYTE", "PR, MCMR: packet lifetime", selectorFilter("lifetime")},
	{"tclass", 'T', "N", "PR, MCMR: traffic class", nonzeroFilter("traffic_class", 8)},
	{"flow_label", 'F', "N", "PR, MCMR: flow label", nonzeroFilter("flow_label", 20)},
	{"hop_limit", 'H', "N", "PR, MCMR: hop limit", numberFilter("hop_limit", 8)},

	{"smkey", 0, "KEY", "send this SM_Key, to be trusted by the SA", prompted("SM_Key", setSMKey)},
	{pkeyIndexOption, 'Y', "N", "send with this entry of the port's P_Key table", setPKeyIndex},
	{"node-name-map", 0, "FILE", "name nodes as this file says", func(c *Command, _, v string) error { c.NameMap = v; return nil }},
	{"config", 'z', "FILE", "read this file after " + DefaultConfig, readConfig},
	{"Ca", 'C', "NAME", "use this local adapter", func(c *Command, _, v string) error { c.CA = v; return nil }},
	{"Port", 'P', "N", "use this local port", setPort},
	{"timeout", 't', "MS", "wait this long for each try (default 1000)", setTimeout},
	{"show_keys", 'K', "", "print the keys that records hold", func(c *Command, _, _ string) error { c.ShowKeys = true; return nil }},
	{"errors", 'e', "", "no effect", ends(nil)},
	{"verbose", 'v', "", "no effect", ends(nil)},
	{"debug", 'd', "", "no effect", ends(nil)},
	{"help", 'h', "", "print this help", ends(ErrHelp)},
	{"version", 'V', "", "print the version", ends(ErrVersion)},
}

// Usage returns the help text.
func Usage() string {
	var b strings.Builder
	b.WriteString("Usage: saquery [options] [QUERY] [OPERAND]...\n\nQueries, by either name and in any case (default NR):\n")
	for _, q := range queries {
		line := fmt.Sprintf("  %-6s %-25s %s", q.alias, q.name, strings.ToUpper(strings.Join(q.operands, " ")))
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	b.WriteString("\nA node's name may stand for a LID. The parts after a LID are optional.\n\nOptions:\n")
	for _, o := range options {
		letter := ""
		if o.letter != 0 {
			letter = "-" + string(o.letter) + ","
		}
		fmt.Fprintf(&b, "  %-3s %-24s %s\n", letter, "--"+o.name+" "+o.value, o.help)
	}
	b.WriteString(`
A BYTE is a selector plus a code: 0x00 more than, 0x40 less than, 0x80 exactly, 0xc0 best.
A KEY such as x, which does not start with a hex digit, is prompted for.
$MADTOOL_SIM or $MADTOOL_IBSIM chooses a simulated subnet, and $SIM_HOST a node in it.
`)
	return b.String()
}

func ends(err error) action { return func(*Command, string, string) error { return err } }

func selectQuery(alias string) action {
	return func(c *Command, _, _ string) error { c.query = findQuery(alias); return nil }
}

func selectReport(r report) action {
	return func(c *Command, _, _ string) error { c.report = r; return nil }
}

func selectNodes(view nodeView) action {
	return func(c *Command, _, _ string) error { c.report, c.nodeView = (*run).nodes, view; return nil }
}

func (c *Command) selectAllPaths() {
	c.query, c.filters["numb_path"] = findQuery("PR"), filter{number: allPaths}
}

func setPathEnds(c *Command, name, value string) error {
	src, dst, ok := strings.Cut(value, ":")
	if !ok {
		return failf(ExitUsage, "--%s: want SRC:DST, not %q", name, value)
	}
	c.pathEnds = [2]string{src, dst}
	c.selectAllPaths()
	return nil
}

func setPathGIDs(c *Command, name, value string) error {
	src, dst, ok := strings.Cut(value, "-")
	if !ok {
		return failf(ExitUsage, "--%s: want GID-GID, not %q", name, value)
	}
	if err := gidFilter("sgid")(c, name, src); err != nil {
		return err
	}
	c.selectAllPaths()
	return gidFilter("dgid")(c, name, dst)
}

// numberFilter sets a field for which 0 is a value.
func numberFilter(field string, bits int) action {
	return func(c *Command, name, value string) error {
		delete(c.filters, field)
		if n, _ := leadingNumber(value); n != notGiven {
			c.filters[field] = filter{number: c.number("--"+name, value, bits)}
		}
		return nil
	}
}

// nonzeroFilter sets a field for which 0 means "any".
func nonzeroFilter(field string, bits int) action {
	return func(c *Command, name, value string) error {
		c.filters.setUnlessZero(field, filter{number: c.number("--"+name, value, bits)})
		return nil
	}
}

// selectorFilter sets a field and its selector from the byte that they share.
func selectorFilter(field string) action {
	return func(c *Command, name, value string) error {
		selector := field + "_selector"
		delete(c.filters, field)
		delete(c.filters, selector)
		if n := c.number("--"+name, value, 8); n != 0 {
			c.filters[selector], c.filters[field] = filter{number: n >> 6}, filter{number: n & 0x3f}
		}
		return nil
	}
}

func gidFilter(field string) action {
	return func(c *Command, name, value string) error {
		gid, ok := parseGID(value)
		if !ok {
			return failf(ExitUsage, "--%s: want a GID such as fe80::2:c903:1:2, not %q", name, value)
		}
		c.filters.setUnlessZero(field, filter{gid: gid})
		return nil
	}
}

// prompted lets a key be typed, which keeps it out of the process list.
func prompted(key string, apply action) action {
	return func(c *Command, name, value string) (err error) {
		if !startsWithHexDigit(value) {
			if value, err = c.console.Ask(key + ": "); err != nil {
				return failf(ExitUsage, "cannot read the %s: %w", key, err)
			}
		}
		return apply(c, name, value)
	}
}

func setSMKey(c *Command, name, value string) error {
	c.SA.SMKey = mad.Key(c.number("--"+name, value, 64))
	return nil
}

func setPKeyIndex(c *Command, name, value string) error {
	n, rest := leadingNumber(value)
	if value == "" || rest != "" || n > math.MaxUint16 {
		return failf(ExitUsage, "--%s: want a number from 0 to %d, not %q", name, math.MaxUint16, value)
	}
	c.SA.PKeyIndex = new(uint16(n))
	return nil
}

func setPort(c *Command, name, value string) error {
	c.Port = uint8(c.number("--"+name, value, 8))
	return nil
}

func readConfig(c *Command, name, path string) error {
	if err := c.ReadConfig(path, c.console.Warn); err != nil {
		c.console.Warn("--%s: %v", name, err)
	}
	return nil
}

func setTimeout(c *Command, name, value string) error {
	if n, rest := leadingNumber(value); rest == "" && c.setTimeout(n) {
		return nil
	}
	// This one complaint is part of saquery's stdout.
	fmt.Fprintf(c.console.Stdout, "saquery: iberror: failed: Invalid timeout %q.  Timeout requires a positive integer value < %d.\n", value, math.MaxInt32)
	return failf(exitFatal, "--%s: want a positive number of milliseconds, not %q", name, value)
}
