package fabric

import (
	"regexp"
	"strings"
)

// These match the remains of a line that must not pass for a banner or a prompt.
var (
	topologyLookalike = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`"\s*\[\d+\]|\d\]\s*"|^\[\d*\]?$|^\[\d+\](.*\[\d+\]|\s*\pL\S*$)`, // a port
		`\b[SHR]-[0-9a-f]{16}\b|^\S*\s*\d+\s*"[^"]*"\s*(#|$)`,            // a node
		`\b(switch|h?ca|rt)\s*\d+\s*"|guids?\s*=\s*0x`,                   // a node or its GUID, after other text
		`^(?-i:width|speed|extspeed|vendid|devid|\w+guid)[^=]*=\s*\d`,    // a setting, for ibsim
		`\b0x[0-9a-f]{16}\s+(\d+x|\?\?)|\( '.*' - '`,                     // a line of ibnetdiscover -p
	}, "|"))
	entryLookalike = regexp.MustCompile(`(?i)\b0x|[0-9a-f]{12}|([0-9a-f]{4}:){3}|^\S*\s*"[^"]*"$`)
)

// quotedText does not take an apostrophe for a quote.
var quotedText = regexp.MustCompile(`"[^"]*"|\B'[^']*'\B`)

// withoutQuotedText empties the quotes of a line, so that what they hold is not
// taken for syntax. A line that starts with a quote is left alone: it is the
// end of a broken line, or a spreadsheet has quoted it whole.
func withoutQuotedText(line string) string {
	if line[0] == '"' || line[0] == '\'' {
		return line
	}
	return quotedText.ReplaceAllStringFunc(line, func(quoted string) string { return quoted[:1] + quoted[:1] })
}

// isProgressLine reports whether text is what ibnetdiscover -s says of a node on
// its way. Its description may hold quotes, so only what is before it counts.
//
//	DR path slid 0; dlid 0; 0,1 -> new Switch {0002c90300000100} portnum 0 lid 2-2 "description"
func isProgressLine(text string) bool {
	head, _, _ := strings.Cut(text, `"`)
	_, node, _ := strings.Cut(head, " -> ")
	return strings.Contains(node, "} portnum ")
}
