package opensm

import (
	"cmp"
	"math"
	"time"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
)

// honour applies a setting, if it is one that the manager has.
func (r *optionReader) honour(s setting) (honoured bool, err error) {
	o, c := &r.options, &r.options.Config
	number := func(low, high uint64) uint64 {
		n, ok := parseNumber(s.value)
		switch {
		case !ok && high == math.MaxUint64:
			err = malformed("%s wants a 64-bit number, in decimal or after 0x", s.name)
		case !ok || n < low || n > high:
			err = malformed("%s wants a number from %d to %d", s.name, low, high)
		}
		return n
	}
	any64 := func() uint64 { return number(0, math.MaxUint64) }
	switch s.name {
	case "guid":
		o.Port = mad.GUID(any64())
	case "sm_priority":
		c.Priority = uint8(number(0, sm.MaxPriority))
	case "m_key":
		c.MKey = mad.Key(any64())
	case "sm_key":
		if c.SMKey = mad.Key(any64()); c.SMKey == 0 {
			r.warnf(s.line, "sm_key is not honoured: it is zero, and the manager keeps its default")
		}
	case "sminfo_polling_timeout":
		r.pollInterval = time.Duration(number(1, math.MaxInt32)) * time.Millisecond
	case "polling_retry_number":
		r.polls = max(1, int(number(0, maxRetries)))
	case "sa_key":
		if c.SA.SMKey = mad.Key(any64()); c.SA.SMKey == 0 {
			r.warnf(s.line, "sa_key is not honoured: the SA does not trust a request without a key, and keeps its default")
		}
	case "subnet_prefix":
		if c.Prefix = mad.GIDPrefix(any64()); c.Prefix == 0 {
			r.warnf(s.line, "subnet_prefix is not honoured: it is zero, so the subnet keeps its own")
		}
	case "sweep_interval":
		if c.SweepInterval = time.Duration(number(0, math.MaxUint32)) * time.Second; c.SweepInterval == 0 {
			c.SweepInterval = -1
		}
	case "partition_config_file":
		if s.value != "(null)" {
			o.PartitionFile = s.value
		}
	case "allow_both_pkeys":
		if o.AllowBothPKeys = s.value == "TRUE"; !o.AllowBothPKeys && !s.isOff() {
			err = malformed("%s wants TRUE or FALSE", s.name)
		}
	case "routing_engine":
		c.Routing, err = r.chooseEngine(s)

	// OpenSM's defaults for these three suit its own pacing, so only a site's own choice replaces ours.
	case "max_wire_smps":
		if !s.isDefault() {
			c.Window = int(number(0, math.MaxInt32))
		}
	case "transaction_timeout":
		if !s.isDefault() {
			o.Timeout = time.Duration(number(1, math.MaxUint32)) * time.Millisecond
		}
	case "transaction_retries":
		if !s.isDefault() {
			o.Tries = int(number(0, maxRetries)) + 1
		}
	default:
		return false, nil
	}
	return true, err
}

const maxRetries = 1000

// takeoverAfter is how long OpenSM would poll a silent master, or 0 if the file does not say.
func (r *optionReader) takeoverAfter() time.Duration {
	const usualInterval, usualPolls = 10 * time.Second, 4
	if r.pollInterval == 0 && r.polls == 0 {
		return 0
	}
	return cmp.Or(r.pollInterval, usualInterval) * time.Duration(cmp.Or(r.polls, usualPolls))
}
