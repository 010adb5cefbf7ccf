package smpcmd

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// smpAliases are the short names, smpquery's among them.
var smpAliases = map[string]mad.AttrID{
	"nd": wire.AttrNodeDescription, "nodedesc": wire.AttrNodeDescription, "ni": wire.AttrNodeInfo,
	"si": wire.AttrSwitchInfo, "pi": wire.AttrPortInfo, "pie": wire.AttrPortInfoExtended,
	"guids": wire.AttrGUIDInfo, "pkeys": wire.AttrPKeyTable,
	"sl2vl": wire.AttrSLToVLTable, "sl2vltable": wire.AttrSLToVLTable,
	"vlarb": wire.AttrVLArbTable, "vlarbitration": wire.AttrVLArbTable,
	"lft": wire.AttrLinearFT, "mft": wire.AttrMulticastFT,
	"mepi": wire.AttrMellanoxPortInfo, "mlnxextportinfo": wire.AttrMellanoxPortInfo,
}

func smpAttributes() []wire.Descriptor {
	return slices.DeleteFunc(wire.All(), func(d wire.Descriptor) bool {
		found, ok := wire.Lookup(mad.ClassSubnLID, d.ID)
		return !ok || found.Name != d.Name
	})
}

func smpAttributeNames() (names []string) {
	for _, d := range smpAttributes() {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return names
}

// parseSMPAttribute takes a name in any letter case, with or without - and _, or a number.
func parseSMPAttribute(text string) (wire.Attribute, error) {
	if id, err := parseDecimalOrHex(text, 16); err == nil {
		return &qp0.Raw{ID: mad.AttrID(id)}, nil
	}
	name := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(strings.TrimSpace(text)))
	for _, d := range smpAttributes() {
		if strings.EqualFold(d.Name, name) || d.ID == smpAliases[name] {
			return d.New(), nil
		}
	}
	return nil, cli.Usagef("unknown attribute %q; give a number up to 0xffff, or one of %s", text, strings.Join(smpAttributeNames(), ", "))
}

// parseDecimalOrHex does not take a leading zero to mean octal: port 010 is port 10.
func parseDecimalOrHex(text string, bits int) (uint64, error) {
	if digits, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok {
		return strconv.ParseUint(digits, 16, bits)
	}
	return strconv.ParseUint(text, 10, bits)
}

func completeSMPAttribute(_ *cobra.Command, args []string, word string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, name := range smpAttributeNames() {
		// Shells drop an offer that does not start with the very letters typed.
		if len(args) == 0 && strings.HasPrefix(name, word) {
			offers = append(offers, name)
		} else if lower := strings.ToLower(name); len(args) == 0 && strings.HasPrefix(lower, word) {
			offers = append(offers, lower)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
