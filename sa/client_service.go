package sa

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	defaultLeaseSeconds = 60
	// renewalsPerLease lets two renewals fail before a record expires.
	renewalsPerLease = 3
)

// An advertKey is the identity of a service record.
type advertKey struct {
	id   uint64
	gid  mad.GID
	pkey mad.PKey
}

func (c *Client) advertKey(id uint64, gid mad.GID, pkey mad.PKey) advertKey {
	port := c.Port()
	if index, ok := port.PKeyIndex(mad.DefaultPKey); ok {
		pkey = cmp.Or(pkey, port.PKeys[index])
	}
	return advertKey{id, cmp.Or(gid, port.GID), cmp.Or(pkey, mad.DefaultPKey)}
}

func (k advertKey) String() string { return fmt.Sprintf("service %#x of %v", k.id, k.gid) }

func (k advertKey) query() wire.Query[wire.ServiceRecord] {
	return wire.Where(wire.Service.ID.Is(k.id), wire.Service.GID.Is(k.gid), wire.Service.PKey.Is(k.pkey))
}

func (k advertKey) withdraw(ctx context.Context, c *Client) error {
	return remove(ctx, c, mad.Delete, k.query())
}

// An Advertisement keeps a service record at the SA. It is safe for concurrent use.
type Advertisement struct {
	holder holder
	record wire.ServiceRecord
}

// Record returns the record as it was registered, with its defaults filled in.
func (a *Advertisement) Record() wire.ServiceRecord { return a.record }

// Err returns why the last renewal failed, or nil. Attempts go on.
func (a *Advertisement) Err() error { return a.holder.err() }

// Close removes the record, unless another Advertisement of the client has the
// same ID, GID and P_Key. After an error it may be called again.
func (a *Advertisement) Close(ctx context.Context) error { return a.holder.close(ctx) }

// Register advertises a service, in place of any with the same ID, GID and
// P_Key, and renews its lease until the result is closed. A zero GID is the
// port's, and a zero P_Key the port's key to the default partition. A zero
// lease is 60 s, so that the record does not long outlive a crash.
func (c *Client) Register(ctx context.Context, record wire.ServiceRecord) (*Advertisement, error) {
	key := c.advertKey(record.ID, record.GID, record.PKey)
	record.GID, record.PKey, record.Lease = key.gid, key.pkey, cmp.Or(record.Lease, defaultLeaseSeconds)
	q := wire.Query[wire.ServiceRecord]{Record: record}
	for _, field := range record.Fields() {
		q.Mask |= field.Mask
	}
	a := &Advertisement{holder: holder{client: c}, record: record}
	period := min(c.config.CheckInterval, time.Duration(record.Lease)*time.Second/renewalsPerLease)
	err := c.claims.takeTurn(ctx)
	if err == nil {
		defer c.claims.endTurn()
		err = a.holder.acquire(ctx, key, period, func(ctx context.Context) error {
			_, err := callWith(ctx, c, mad.Set, q)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("register %v: %w", key, err)
	}
	return a, nil
}

// Unregister removes a service record, whichever program registered it, and
// the client no longer renews it. A zero gid or pkey is as in [Client.Register].
// If there is no such record, the error wraps [StatusNoRecords].
func (c *Client) Unregister(ctx context.Context, id uint64, gid mad.GID, pkey mad.PKey) error {
	key := c.advertKey(id, gid, pkey)
	err := c.claims.takeTurn(ctx)
	if err == nil {
		defer c.claims.endTurn()
		if _, err = callWith(ctx, c, mad.Delete, key.query()); err == nil || meansGone(wire.AttrServiceRecord, err) {
			c.claims.forget(key)
		}
	}
	if err != nil {
		return fmt.Errorf("unregister %v: %w", key, err)
	}
	return nil
}
