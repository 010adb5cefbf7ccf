package mad

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/madstack/madstack/rmpp"
)

// Config sets up a [Service]. A zero field takes its default.
type Config struct {
	// Timeout is the wait for each try of a request: 1 s by default. One that
	// goes by RMPP waits that long for its first ACK, and again after its last.
	Timeout time.Duration
	// Tries is how many times a request is sent before it times out: 4 by default.
	Tries int
	// Window is how many requests a [Pipeline] keeps in flight: 64 by default.
	Window int
	// Workers is how many requests each [Handler] serves at once: 4 by default.
	// One peer gets at most half of them.
	Workers int
	Limits  Limits
	RMPP    rmpp.Config
	Pool    PoolConfig
	// Logger gets the errors and panics of handlers, which have no caller. By default they are only counted.
	Logger *slog.Logger
}

// Limits bound what peers can make a [Service] hold. A zero field takes its default.
//
// Past a limit, a transfer gets a STOP and a request BUSY; local errors wrap
// [ErrLimit]. A request to the SA gets no answer, since Linux takes BUSY as
// final and retries only after silence.
//
// No peer gets all of Transfers, TotalRequestBytes, TotalReplyBytes or Backlog.
// Its share is a quarter while it is alone and shrinks as others take theirs,
// but its first message may use whatever is free. A peer is a source LID, or a
// GID where there are no LIDs.
type Limits struct {
	// ResponseBytes caps one received response: 1 GiB by default.
	ResponseBytes int
	// RequestBytes caps one received request: 1 MiB by default.
	RequestBytes int
	// Transfers caps the RMPP requests being received at once, and separately
	// the RMPP replies being sent: 1,024 by default.
	Transfers int
	// TotalRequestBytes caps all RMPP requests not yet served: 256 MiB by default.
	TotalRequestBytes int
	// TotalReplyBytes caps all RMPP replies not yet acknowledged: 1 GiB by default.
	TotalReplyBytes int
	// Backlog caps the requests that wait for each [Handler]: 4,096 by default.
	Backlog int
}

func (c Config) withDefaults() Config {
	c.Timeout = positiveOr(c.Timeout, time.Second)
	c.Tries = positiveOr(c.Tries, 4)
	c.Window = positiveOr(c.Window, 64)
	c.Workers = positiveOr(c.Workers, 4)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Pool.MaxBuffers = positiveOr(c.Pool.MaxBuffers, defaultMaxBuffers)
	l := &c.Limits
	l.ResponseBytes = positiveOr(l.ResponseBytes, 1<<30)
	l.RequestBytes = positiveOr(l.RequestBytes, 1<<20)
	l.Transfers = positiveOr(l.Transfers, 1024)
	l.TotalRequestBytes = positiveOr(l.TotalRequestBytes, 256<<20)
	l.TotalReplyBytes = positiveOr(l.TotalReplyBytes, 1<<30)
	l.Backlog = positiveOr(l.Backlog, 4096)
	return c
}

func positiveOr[T ~int | ~int64](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

func limitError(what, name string, limit int) error {
	return fmt.Errorf("%w: %s would exceed Limits.%s (%d)", ErrLimit, what, name, limit)
}

// A Policy says how one call is retried. A nil Policy, or a zero field, takes the service's [Config].
type Policy struct {
	Timeout time.Duration
	Tries   int
	// Resender, if set, reviews each response whose status is not zero.
	Resender Resender
}

// A Resender decides whether a refused request goes out again, as after BUSY or a redirect.
type Resender interface {
	// Resend borrows a response, and is told where its request went and how
	// often it has been resent. It returns where to send it next and after what
	// pause; it then has all its tries again. Resend runs on the receive loop:
	// it must not block or call the Service.
	Resend(response []byte, to Addr, resent int) (next Addr, pause time.Duration, ok bool)
}

func (s *Service) resolve(policy *Policy) Policy {
	var p Policy
	if policy != nil {
		p = *policy
	}
	p.Timeout, p.Tries = positiveOr(p.Timeout, s.config.Timeout), positiveOr(p.Tries, s.config.Tries)
	return p
}
