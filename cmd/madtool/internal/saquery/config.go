package saquery

import (
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad"
)

// DefaultConfig is the file that all of infiniband-diags reads first.
const DefaultConfig = "/etc/infiniband-diags/ibdiag.conf"

var configLimits = textfile.Limits{File: 1 << 20, Line: 64 << 10}

// ReadConfig applies an ibdiag.conf. It warns of a bad value and goes on.
func (s *Settings) ReadConfig(path string, warn func(format string, args ...any)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	line, err := textfile.Lines(file, configLimits, func(line int, text string) error {
		key, value, _ := strings.Cut(text, "=")
		if !s.configure(key, configValue(value)) {
			warn("%s:%d: ignoring a setting with a bad value", path, line)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return nil
}

// configValue drops a comment and quotes. No adapter's name or number holds either.
func configValue(text string) string {
	text, _, _ = strings.Cut(text, "#")
	return strings.Trim(strings.TrimSpace(text), `"'`)
}

// configure knows a key by its start, as saquery does. Comments and other tools' keys match none.
func (s *Settings) configure(key, value string) (ok bool) {
	n, rest := leadingNumber(value)
	isNumber := rest != value
	switch {
	case strings.HasPrefix(key, "CA"):
		s.CA = value
	case strings.HasPrefix(key, "Port"):
		if !isNumber || n > math.MaxUint8 {
			return false
		}
		s.Port = uint8(n)
	case strings.HasPrefix(key, "timeout"):
		return s.setTimeout(n)
	case strings.HasPrefix(key, "sa_key"):
		if !isNumber {
			return false
		}
		s.SA.SMKey = mad.Key(n)
	}
	return true
}

func (s *Settings) setTimeout(milliseconds uint64) (ok bool) {
	if milliseconds == 0 || milliseconds > math.MaxInt32 {
		return false
	}
	s.Timeout = time.Duration(milliseconds) * time.Millisecond
	return true
}
