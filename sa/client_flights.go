package sa

import (
	"context"
	"sync"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A pathKey is a path query as it goes on the wire, which is quicker to hash than its fields.
type pathKey struct {
	mask   wire.Mask
	record [pathRecordSize]byte
}

func keyOf(q *wire.Query[wire.PathRecord]) pathKey {
	key := pathKey{mask: q.Mask}
	q.Record.Put(key.record[:])
	return key
}

// pathFlights are the path queries in flight for [Get]. Its zero value is empty.
type pathFlights struct {
	mu    sync.Mutex
	byKey map[pathKey]*pathFlight
}

// A pathFlight is one request, which the first caller makes and the others wait for.
type pathFlight struct {
	done      chan struct{} // made by the first to wait
	result    PathResult
	abandoned bool // the first caller's context ended, which says nothing about the path
}

// getPath shares the request of an equal query. If its caller gives up, one of those waiting asks again.
func (c *Client) getPath(ctx context.Context, q wire.Query[wire.PathRecord]) (wire.PathRecord, error) {
	key := keyOf(&q)
	for {
		flight, done := c.flights.join(key)
		if done == nil {
			flight.result.Path, flight.result.Err = callWith(ctx, c, mad.Get, q)
			flight.abandoned = flight.result.Err != nil && ctx.Err() != nil
			c.flights.finish(key, flight)
			return flight.result.Path, flight.result.Err
		}
		select {
		case <-done:
			if !flight.abandoned {
				return flight.result.Path, flight.result.Err
			}
		case <-ctx.Done():
			return wire.PathRecord{}, ctx.Err()
		}
	}
}

// join returns the flight for key. If done is nil it is new, and the caller must finish it.
func (f *pathFlights) join(key pathKey) (_ *pathFlight, done <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if flight := f.byKey[key]; flight != nil {
		if flight.done == nil {
			flight.done = make(chan struct{})
		}
		return flight, flight.done
	}
	if f.byKey == nil {
		f.byKey = map[pathKey]*pathFlight{}
	}
	flight := new(pathFlight)
	f.byKey[key] = flight
	return flight, nil
}

func (f *pathFlights) finish(key pathKey, flight *pathFlight) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byKey[key] == flight {
		delete(f.byKey, key)
	}
	if flight.done != nil {
		close(flight.done)
	}
}

// outdate keeps later queries from sharing the requests now in flight, whose answers may predate a change.
func (f *pathFlights) outdate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.byKey)
}
