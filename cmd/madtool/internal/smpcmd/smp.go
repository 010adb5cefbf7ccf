package smpcmd

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// SMP returns the command smp.
func SMP(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "smp ATTRIBUTE TARGET [PORT|MODIFIER]",
		Short: "Read an attribute from a node itself",
		Long: `Read an attribute from a node itself, by a subnet management packet (SMP).

ATTRIBUTE is a name in any letter case, one of smpquery's short names, or a
number, whose bytes are shown in hex. TARGET is a LID, a directed route such as
0,1,17, or a GUID, GID or description, which a sweep of the subnet finds.

The modifier is 0 unless given:

  PortInfo, PortInfoExtended, MellanoxPortInfo   the port
  LinearFT, RandomFT, GUIDInfo                   the block
  PKeyTable     0xPPPPBBBB   a switch's port, and the block
  SLToVLTable   0xIIOO       a switch's input and output ports
  VLArbTable    0xB00PP      the block (1 or 2 low priority, 3 or 4 high; 1 if left out) and the port
  MulticastFT   0xG0000BBB   the group of 16 ports, and the block`,
		Example: `  madtool --sim demo smp NodeInfo 0,1
  madtool --sim demo smp portinfo 0,1 35
  madtool --sim demo smp 0x11 2 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || len(args) > 3 {
				return fmt.Errorf("want ATTRIBUTE TARGET [PORT|MODIFIER], where ATTRIBUTE is a number or one of %s", strings.Join(smpAttributeNames(), ", "))
			}
			return nil
		},
		ValidArgsFunction: completeSMPAttribute,
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := parseSMPQuery(args)
			if err != nil {
				return err
			}
			return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return querySMP(cmd.Context(), a, t, query) })
		},
	}
}

type smpQuery struct {
	attribute wire.Attribute
	place     cli.Place
	modifier  uint32
}

func parseSMPQuery(args []string) (q smpQuery, err error) {
	if q.attribute, err = parseSMPAttribute(args[0]); err != nil {
		return q, err
	}
	if len(args) > 2 {
		modifier, err := parseDecimalOrHex(args[2], 32)
		if err != nil {
			return q, cli.Usagef("%q is not a port or a modifier: want a 32-bit number, in decimal or after 0x", args[2])
		}
		q.modifier = uint32(modifier)
	}
	const firstVLArbBlock = 1 << 16
	if _, ok := q.attribute.(*wire.VLArbTable); ok && q.modifier < firstVLArbBlock {
		q.modifier += firstVLArbBlock
	}
	q.place, err = cli.ParsePlace(args[1])
	return q, err
}

func querySMP(ctx context.Context, a *cli.App, t *cli.Target, q smpQuery) error {
	locator := a.NewLocator(t)
	to, err := locator.SMPTarget(ctx, q.place)
	if err != nil {
		return err
	}
	err = locator.Client.Get(ctx, to, q.attribute, q.modifier)
	if errors.Is(err, mad.StatusInvalidValue) {
		return fmt.Errorf("%w: the node may have no port or block %d", err, q.modifier)
	} else if err != nil {
		return err
	}
	data := make([]byte, q.attribute.Size())
	q.attribute.Put(data)
	columns := output.Fields(q.attribute.Fields(), a.Options.ShowKeys)
	switch attribute := q.attribute.(type) {
	case *qp0.Raw:
		return printRaw(a, attribute)
	case *wire.NodeDescription:
		var node wire.NodeInfo
		if err := locator.Client.Get(ctx, to, &node, 0); err != nil {
			return err
		}
		columns = append(columns, constantColumn("name", t.Names.Name(node.NodeGUID, attribute.Description.String())))
	case *wire.PortInfo:
		rate, err := locator.Client.LinkRate(ctx, to, uint8(q.modifier))
		if err != nil {
			return err
		}
		columns = append(columns, constantColumn("rate", cli.RateOrBlank(rate)))
	}
	if a.Options.Format == output.Table {
		return printPairs(a, "field", "value", fieldPairs(q.attribute.Fields(), columns, data, a.Options.ShowKeys))
	}
	_, err = cli.PrintRows(a, output.Layout[[]byte]{Columns: columns}, output.Slice([][]byte{data}))
	return err
}

func constantColumn(name, text string) output.Column[[]byte] {
	return output.Text(name, func([]byte) string { return text })
}

type labelled struct{ label, text string }

// fieldPairs turns a row on its side, with a line for each 8 elements of a list.
// The columns start with those of fields.
func fieldPairs(fields []wire.Field, columns []output.Column[[]byte], data []byte, showKeys bool) (pairs []labelled) {
	const perLine = 8
	for i, column := range columns {
		text := string(column.Append(nil, data))
		switch {
		case i < len(fields) && fields[i].Secret && !showKeys:
			pairs = append(pairs, labelled{column.Name, "(hidden; see --show-keys)"})
		case i < len(fields) && fields[i].Len > 0:
			first := 0
			for line := range slices.Chunk(strings.Split(text, ","), perLine) {
				pairs = append(pairs, labelled{fmt.Sprintf("%s[%d-%d]", column.Name, first, first+len(line)-1), strings.Join(line, " ")})
				first += len(line)
			}
		default:
			pairs = append(pairs, labelled{column.Name, text})
		}
	}
	return pairs
}

func printPairs(a *cli.App, label, text string, pairs []labelled) error {
	_, err := cli.PrintRows(a, output.Layout[labelled]{Columns: []output.Column[labelled]{
		output.Text(label, func(p labelled) string { return p.label }),
		output.Text(text, func(p labelled) string { return p.text }),
	}}, output.Slice(pairs))
	return err
}

// printRaw writes x for the digits of a key, in an attribute that is known to have one.
func printRaw(a *cli.App, raw *qp0.Raw) error {
	const digitsPerLine, bitsPerDigit = 32, 4
	digits := hex.AppendEncode(nil, raw.Data[:])
	if known, ok := wire.Lookup(mad.ClassSubnLID, raw.ID); ok && !a.Options.ShowKeys {
		for _, f := range known.New().Fields() {
			if f.Secret {
				copy(digits[f.Offset/bitsPerDigit:], strings.Repeat("x", cmp.Or(f.Len, 1)*f.Width/bitsPerDigit))
			}
		}
	}
	if a.Options.Format != output.Table {
		_, err := cli.PrintRows(a, output.Layout[[]byte]{Columns: []output.Column[[]byte]{
			constantColumn("attribute", fmt.Sprintf("0x%04x", uint16(raw.ID))), constantColumn("data", "0x"+string(digits)),
		}}, output.Slice([][]byte{nil}))
		return err
	}
	var lines []labelled
	for line := range slices.Chunk(digits, digitsPerLine) {
		lines = append(lines, labelled{
			fmt.Sprintf("0x%02x", len(lines)*digitsPerLine/2), fmt.Sprintf("%s %s %s %s", line[:8], line[8:16], line[16:24], line[24:]),
		})
	}
	return printPairs(a, "offset", "data", lines)
}
