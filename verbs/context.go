package verbs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/madstack/madstack/mad"
)

// A Context owns a [Device] and everything made on it.
type Context struct {
	device Device
	// closing orders Close calls, which release mu while a channel's reader stops.
	closing sync.Mutex

	mu        sync.Mutex // guards every object of the context, and calls on device
	closed    bool
	resources map[*resource]struct{}
	created   [kindChannel + 1]int
	lastToken WorkID
}

// Open returns a Context that owns device, and closes it in [Context.Close].
func Open(device Device) (*Context, error) {
	if device == nil {
		return nil, errors.New("verbs.Open needs a provider's device")
	}
	return &Context{device: device, resources: map[*resource]struct{}{}}, nil
}

func (c *Context) usable() error {
	if c.closed {
		return fmt.Errorf("context is %w", ErrClosed)
	}
	return nil
}

// PortState returns the state of one of the device's ports, which count from 1.
func (c *Context) PortState(port uint8) (mad.PortState, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.usable(); err != nil {
		return 0, err
	}
	state, err := c.device.PortState(port)
	if err != nil {
		return 0, fmt.Errorf("query port %d: %w", port, err)
	}
	return state, nil
}

// Close destroys all of the context's objects, users first, and then closes the
// device. Pending work, completions and events are discarded, and each
// [CQ.Wait] ends. It carries on past a step that fails, and returns every error.
func (c *Context) Close() error {
	c.closing.Lock()
	defer c.closing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	var errs []error
	for _, r := range slices.SortedFunc(maps.Keys(c.resources), teardownOrder) {
		errs = append(errs, r.remove())
	}
	clear(c.resources)
	return errors.Join(append(errs, wrap(c.device.Close(), "close", "device"))...)
}
