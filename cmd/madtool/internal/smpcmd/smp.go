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
	"github.com/madstack/madstack/fabric/snapshot"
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
0,1,17, or a GUID, GID or name, which a sweep of the subnet finds. A name such as
leaf04/7 also gives the port.

The modifier is 0 unless given:

  PortInfo, PortInfoExtended, MellanoxPortInfo   the port
  LinearFT, RandomFT, GUIDInfo                   the block
  PKeyTable     0xPPPPBBBB   a switch's port, and the block
  SLToVLTable   0xIIOO       a switch's input and output ports
  VLArbTable    0xB00PP      the block (1 or 2 low priority, 3 or 4 high; 1 if left out) and the port
  MulticastFT   0xG0000BBB   the group of 16 ports, and the block`,
		Example: `  madtool --sim demo smp NodeInfo 0,1
  madtool --sim demo smp portinfo 0,1 35
  madtool --sim demo smp portinfo leaf04/7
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
	attribute   wire.Attribute
	place       place
	modifier    uint32
	hasModifier bool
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
		q.modifier, q.hasModifier = uint32(modifier), true
	}
	const firstVLArbBlock = 1 << 16
	if _, ok := q.attribute.(*wire.VLArbTable); ok && q.modifier < firstVLArbBlock {
		q.modifier += firstVLArbBlock
	}
	q.place, err = parsePlace(args[1])
	return q, err
}

// selectPort puts the port that TARGET names in the modifier, where the attribute has a place for one.
func (q *smpQuery) selectPort(p *snapshot.Port) error {
	var shift int
	switch q.attribute.(type) {
	case *wire.PortInfo, *wire.PortInfoExtended, *wire.MellanoxPortInfo:
		if !p.Node.IsSwitch() && (q.hasModifier || p.Peer != nil) {
			return nil // an adapter's GUID with the number of any of its ports, or 0 for the one that is reached
		}
	case *wire.PKeyTable:
		shift = 16
		if !p.Node.IsSwitch() {
			return checkReached(p)
		}
	case *wire.VLArbTable, *wire.SLToVLTable:
		if !p.Node.IsSwitch() {
			return checkReached(p)
		}
	default:
		return nil
	}
	if given := uint8(q.modifier >> shift); given != 0 && given != p.Number {
		return cli.Usagef("TARGET names port %d, but the modifier names port %d", p.Number, given)
	}
	q.modifier |= uint32(p.Number) << shift
	return nil
}

// checkReached refuses an adapter's port that no SMP arrives at, since the adapter would give another port's table.
func checkReached(p *snapshot.Port) error {
	if p.Peer == nil && p.Info == nil {
		return fmt.Errorf("%v has no link to this subnet, and gives its tables only over its own", p)
	}
	return nil
}

func querySMP(ctx context.Context, a *cli.App, t *cli.Target, q smpQuery) error {
	client := a.SMPClient(t)
	to, named, err := q.place.locate(ctx, a, t)
	if err != nil {
		return err
	}
	if named != nil {
		if err := q.selectPort(named); err != nil {
			return err
		}
	}
	if _, ok := q.attribute.(*wire.LinearFT); ok {
		a.NoteSimulated(snapshot.Forwarding)
	}
	err = client.Get(ctx, to, q.attribute, q.modifier)
	if errors.Is(err, mad.StatusInvalidValue) {
		return fmt.Errorf("%w: the node may have no port or block %d", err, q.modifier)
	} else if err != nil {
		return err
	}
	data := make([]byte, q.attribute.Size())
	q.attribute.Put(data)
	fields := t.KnownFields(q.attribute)
	columns := output.Fields(fields, a.Options.ShowKeys)
	switch attribute := q.attribute.(type) {
	case *qp0.Raw:
		a.NoteUnknownFields(t)
		return printRaw(a, attribute)
	case *wire.NodeDescription:
		var node wire.NodeInfo
		if err := client.Get(ctx, to, &node, 0); err != nil {
			return err
		}
		columns = append(columns, constantColumn("name", t.Names.Name(node.NodeGUID, attribute.Description.String())))
	case *wire.PortInfo:
		rate, err := client.LinkRate(ctx, to, uint8(q.modifier))
		if err != nil {
			return err
		}
		columns = append(columns, constantColumn("rate", cli.RateOrBlank(rate)))
	}
	if a.Options.Format == output.Table {
		return printPairs(a, "field", "value", fieldPairs(fields, columns, data, a.Options.ShowKeys))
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
