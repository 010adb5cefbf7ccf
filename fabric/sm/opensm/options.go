package opensm

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad"
)

// DefaultPartitionFile is what OpenSM reads, if it exists, unless opensm.conf names another file.
const DefaultPartitionFile = "/etc/opensm/partitions.conf"

var optionLimits = textfile.Limits{File: 1 << 20, Line: 64 << 10}

// Options is what the manager can honour of an opensm.conf. A field is zero if the file leaves it open.
type Options struct {
	// Config has no policies: give it those of [ReadPartitions] and [OpenStateDir].
	Config sm.Config
	// Port is the local port to run on.
	Port mad.GUID
	// PartitionFile is the path of partitions.conf. See [DefaultPartitionFile].
	PartitionFile string
	// AllowBothPKeys is for [Partitions.AllowBoth].
	AllowBothPKeys bool
	// Timeout and Tries are for the manager's [mad.Config].
	Timeout time.Duration
	Tries   int
}

// A setting is one line of opensm.conf.
type setting struct {
	name, value string
	line        int
}

// ReadOptions reads an opensm.conf of up to 1 MiB, which errors and warnings call name. The warnings name each
// setting that is not honoured, less those at a default of OpenSM's that the manager shares or that does nothing.
// If ignoring one would do harm, the error wraps [ErrUnsafe]. No error or warning shows a value, which may be a key.
func ReadOptions(r io.Reader, name string) (o Options, warnings []error, err error) {
	reader := optionReader{file: name, settings: map[string]setting{}}
	if line, err := textfile.Lines(r, optionLimits, reader.readLine); err != nil {
		return Options{}, nil, located(name, line, err)
	}
	byLine := func(a, b setting) int { return cmp.Compare(a.line, b.line) }
	for _, s := range slices.SortedFunc(maps.Values(reader.settings), byLine) {
		if err := reader.apply(s); err != nil {
			return Options{}, nil, located(name, s.line, err)
		}
	}
	if len(reader.settings) == 0 {
		reader.warnf(0, "it has no settings")
	}
	if len(reader.linkSettings) > 0 {
		reader.warnf(0, "not honoured: %s; links keep the speeds and widths that they have enabled", strings.Join(reader.linkSettings, ", "))
	}
	reader.options.Config.TakeoverAfter = reader.takeoverAfter()
	return reader.options, reader.warnings, nil
}

type optionReader struct {
	file         string
	settings     map[string]setting // the last of each name, which is the one that OpenSM uses
	options      Options
	warnings     []error
	linkSettings []string // those at a default that makes OpenSM enable every speed and width

	pollInterval time.Duration
	polls        int
}

func (r *optionReader) warnf(line int, format string, args ...any) {
	r.warnings = append(r.warnings, located(r.file, line, fmt.Errorf(format, args...)))
}

var (
	settingLine = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9_]{0,79})(?:[\s\pZ]+(.*))?$`)
	// keyLike matches a key that a lost space has joined to a name, or that stands in place of one.
	keyLike = regexp.MustCompile(`(?i)key_?[0-9]|0x|[0-9a-f]{8}`)
)

func (r *optionReader) readLine(line int, text string) error {
	if text = withoutComment(text); text == "" {
		return nil
	}
	match := settingLine.FindStringSubmatch(text)
	if match == nil || keyLike.MatchString(match[1]) {
		return malformed("want the name of a setting, a space and its value")
	}
	s := setting{name: match[1], value: unquote(match[2]), line: line}
	if earlier, ok := r.settings[s.name]; ok && earlier.value != s.value && !earlier.isDefault() {
		r.warnf(earlier.line, "%s is replaced by line %d", s.name, line)
	}
	r.settings[s.name] = s
	return nil
}

func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}

func (r *optionReader) apply(s setting) error {
	if honoured, err := r.honour(s); honoured {
		return err
	}
	if harm := r.harmOfIgnoring(s); harm != "" {
		return fmt.Errorf("%w: %s is not honoured, and %s; remove the line to run without it", ErrUnsafe, s.name, harm)
	}
	switch setsLinks := strings.HasPrefix(s.name, "force_link_") || s.name == "fdr10"; {
	case setsLinks && s.isKnown() && s.isOff(): // it tells OpenSM too to leave links alone
	case setsLinks && s.isDefault():
		r.linkSettings = append(r.linkSettings, s.name)
	case s.isDefault():
	case !s.isKnown():
		r.warnf(s.line, "%s is not honoured: it is no setting of OpenSM 3.3", s.name)
	case consequences[s.name] != "":
		r.warnf(s.line, "%s is not honoured: %s", s.name, consequences[s.name])
	default:
		r.warnf(s.line, "%s is not honoured", s.name)
	}
	return nil
}

// harmOfIgnoring says what would go wrong without a setting that guards the subnet, or returns "".
func (r *optionReader) harmOfIgnoring(s setting) string {
	if s.isOff() {
		return ""
	}
	switch s.name {
	case "sm_inactive":
		return "this manager could become master"
	case "m_key_per_port": // of NVIDIA's OpenSM
		return "ports with keys of their own would not answer"
	case "m_key_protection_level":
		if !r.settings["m_key"].isOff() {
			return "any host could read the M_Key of a new port"
		}
	}
	return ""
}

// consequences says what the manager does in place of the settings that sites most often change.
var consequences = map[string]string{
	"congestion_control":   "nodes keep the congestion settings that they have",
	"disable_multicast":    "multicast works",
	"force_link_speed":     "links keep the speeds that they have enabled",
	"force_link_speed_ext": "links keep the speeds that they have enabled",
	"force_link_width":     "links keep the widths that they have enabled",
	"ignore_other_sm":      "other managers take part in the election",
	"lmc":                  "a new port gets one LID",
	"log_file":             "the log goes to stderr",
	"m_key_lease_period":   "a port that is given the M_Key keeps the lease that it has",
	"node_name_map_name":   "nodes go by their descriptions",
	"qos":                  "every path has SL 0, and ports keep their SL-to-VL and arbitration tables",
	"reassign_lids":        "ports keep their LIDs",
	"root_guid_file":       "the routing engine finds the roots itself",
	"sweep_on_trap":        "a trap causes a sweep",
}
