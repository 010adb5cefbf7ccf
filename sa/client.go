package sa

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

// ErrNoSM is wrapped by the error for a port through which no SA can be reached yet.
var ErrNoSM = errors.New("no subnet manager is reachable")

// Config sets up a [Client].
type Config struct {
	// SMKey makes the client trusted, if it is the SA's key. An SA ignores a wrong one in silence.
	SMKey mad.Key
	// PKeyIndex, if set, overrides where the port's P_Key table holds the default partition.
	PKeyIndex *uint16
	// CheckInterval is how often the client repeats its joins and services and
	// checks its subscriptions, which restores them after the subnet manager has
	// moved or restarted: 10 s by default, less a random part of up to a quarter.
	CheckInterval time.Duration
	// Logger is told when that begins to fail, and when it works again. By default nothing is logged.
	Logger *slog.Logger
}

// A Client queries the SA of the local port's subnet, and follows it when the
// master subnet manager moves. It is safe for concurrent use.
//
// A client that joins, registers or subscribes must be closed before its
// service. One that holds nothing has no goroutine.
type Client struct {
	service *mad.Service
	general *qp1.Client
	config  Config
	sa      atomic.Pointer[mad.Addr]
	claims  claimSet
	inbox   reportInbox
	flights pathFlights

	continuity continuity
}

// NewClient returns a client that borrows service. It fails at once, with an
// error that wraps [ErrNoSM], if the port is not active or knows no subnet manager.
func NewClient(ctx context.Context, service *mad.Service, config Config) (*Client, error) {
	general, err := qp1.NewClient(ctx, service)
	if err != nil {
		return nil, err
	}
	if err := checkPort(general.Port()); err != nil {
		return nil, err
	}
	if config.CheckInterval <= 0 {
		config.CheckInterval = defaultCheckInterval
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if config.PKeyIndex != nil {
		config.PKeyIndex = new(*config.PKeyIndex)
	}
	c := &Client{service: service, general: general, config: config}
	c.addressSA(general.Port())
	c.claims.turn, c.claims.byKey = make(chan struct{}, 1), map[claimKey]*claim{}
	return c, nil
}

func checkPort(port mad.Port) error {
	switch {
	case port.State == mad.PortDown:
		return fmt.Errorf("%w: %v is Down; check its cable and the switch port", ErrNoSM, port)
	case port.SMLID == 0:
		return fmt.Errorf("%w: %v has SM LID 0; start a subnet manager, such as opensm", ErrNoSM, port)
	case port.State != mad.PortActive:
		return fmt.Errorf("%w: %v is %v, not Active; check that a subnet manager is running", ErrNoSM, port, port.State)
	}
	return nil
}

// Port returns the local port as it was last read.
func (c *Client) Port() mad.Port { return c.general.Port() }

func (c *Client) addr() mad.Addr { return *c.sa.Load() }

// refresh reads the local port again, and so learns where the SA is now.
func (c *Client) refresh(ctx context.Context) (mad.Port, error) {
	port, err := c.general.Refresh(ctx)
	if err == nil {
		c.addressSA(port)
	}
	return port, err
}

// addressSA points later requests at the subnet manager that port names.
func (c *Client) addressSA(port mad.Port) {
	addr := c.general.Addr(port.SMLID, port.SMSL, port.GID.Prefix().GID(wellknown.SAGUID))
	if c.config.PKeyIndex != nil {
		addr.PKeyIndex = *c.config.PKeyIndex
	}
	c.sa.Store(&addr)
}

// diagnose looks into a failed request to the SA at asked. It returns nil if
// the SA has moved since, so that the request is worth repeating.
func (c *Client) diagnose(ctx context.Context, asked mad.Addr, err error) error {
	// A subnet manager that has gone on standby is either silent or busy.
	_, silent := errors.AsType[*mad.TimeoutError](err)
	if !silent && !errors.Is(err, mad.StatusBusy) {
		return err
	}
	if port, portErr := c.refresh(ctx); portErr == nil {
		if portErr = checkPort(port); portErr != nil {
			return fmt.Errorf("%w; %w", err, portErr)
		}
		if c.addr() != asked {
			return nil
		}
	}
	if !silent {
		return err
	}
	causes := "the subnet manager is overloaded, on standby or still sweeping; " +
		"the path to it loses packets; or it does not serve this attribute"
	if c.config.PKeyIndex != nil {
		causes = fmt.Sprintf("P_Key index %d is not its partition's; %s", *c.config.PKeyIndex, causes)
	}
	if c.config.SMKey != 0 {
		causes = "the SM_Key is wrong; " + causes
	}
	return fmt.Errorf("%w; an SA is silent when %s", err, causes)
}

// call sends a request whose answer is one record, and decodes that.
func (c *Client) call(ctx context.Context, method mad.Method, q RawQuery, answer wire.Attribute) error {
	var request [mad.Size]byte
	q.put(&request, method, c.config.SMKey)
	for retried := false; ; {
		to := c.addr()
		response, err := c.service.Do(ctx, to, request[:], c.general.Policy())
		if err == nil {
			if err = checkAttr(request[:], response.Bytes()); err == nil {
				err = answer.Decode(response.Bytes()[dataOffset:])
			}
			response.Release()
			return err
		}
		refusal, refused := errors.AsType[*mad.StatusError](err)
		retried = retried || !refused || refusal.Retries > 0
		if method == mad.Delete && retried && meansGone(q.Attr, err) {
			return answer.Decode(request[dataOffset:])
		}
		if err = c.diagnose(ctx, to, err); err != nil {
			return err
		}
	}
}

// meansGone reports whether err is how an SA refuses to remove what it does not have.
func meansGone(attr mad.AttrID, err error) bool {
	if attr == wire.AttrMCMemberRecord || attr == wire.AttrInformInfo {
		return errors.Is(err, StatusInvalidRequest) || errors.Is(err, StatusNoRecords)
	}
	return errors.Is(err, StatusNoRecords)
}

// callWith is call for a typed query.
func callWith[T any, P wire.Pointer[T]](ctx context.Context, c *Client, method mad.Method, q wire.Query[T]) (T, error) {
	var record T
	err := c.call(ctx, method, rawQuery[T, P](q), P(&record))
	return record, err
}

// Info asks the SA what it can do.
func (c *Client) Info(ctx context.Context) (wire.ClassPortInfo, error) {
	var info wire.ClassPortInfo
	err := c.call(ctx, mad.Get, RawQuery{Attr: wire.AttrClassPortInfo}, &info)
	return info, err
}

// Get returns the one record that meets the conditions. Otherwise the error
// wraps [StatusNoRecords] or [StatusTooManyRecords].
//
// Equal path queries of a client that are in flight together share one request.
// A caller that gives up does not fail the others.
func Get[T any, P wire.Record[T]](ctx context.Context, c *Client, conds ...wire.Cond[T]) (T, error) {
	q := wire.Where(conds...)
	path, isPath := any(&q).(*wire.Query[wire.PathRecord])
	if !isPath {
		return callWith[T, P](ctx, c, mad.Get, q)
	}
	var err error
	path.Record, err = c.getPath(ctx, *path)
	return q.Record, err
}

// Set creates or changes the record that the conditions describe, and returns
// it as the SA has it. The client neither restores it nor cleans it up: for
// that see [Client.Join], [Client.Register] and [Client.Subscribe].
func Set[T any, P wire.Record[T]](ctx context.Context, c *Client, conds ...wire.Cond[T]) (T, error) {
	return callWith[T, P](ctx, c, mad.Set, wire.Where(conds...))
}

// Delete removes the record that the conditions describe, and returns the SA's
// answer. If a try goes unanswered and a later one finds the record gone, it
// has succeeded, and returns only the fields that the conditions gave.
func Delete[T any, P wire.Record[T]](ctx context.Context, c *Client, conds ...wire.Cond[T]) (T, error) {
	return callWith[T, P](ctx, c, mad.Delete, wire.Where(conds...))
}

// Table yields the records that meet the conditions, while the rest still
// arrive. If the table is not whole, the last pair has an error. Records are
// copies, and leaving the loop early ends the transfer and leaks nothing.
//
// Some SAs refuse a table of paths without NumbPath, so it is 127, the most, unless given.
func Table[T any, P wire.Record[T]](ctx context.Context, c *Client, conds ...wire.Cond[T]) iter.Seq2[T, error] {
	q := wire.Where(conds...)
	if paths, ok := any(&q).(*wire.Query[wire.PathRecord]); ok && q.Mask&wire.Path.NumbPath.Mask() == 0 {
		paths.Record.NumbPath = mostPathsPerPair
		paths.Mask |= wire.Path.NumbPath.Mask()
	}
	return records[T, P](ctx, c, mad.GetTable, rawQuery[T, P](q))
}

func records[T any, P wire.Pointer[T]](ctx context.Context, c *Client, method mad.Method, q RawQuery) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		rows := c.rows(ctx, method, q)
		defer rows.Close()
		var record, none T
		for rows.Next() {
			if err := P(&record).Decode(rows.Record()); err != nil {
				yield(none, err)
				return
			}
			if !yield(record, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, err)
		}
	}
}
