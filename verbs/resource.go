package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A kind ranks resources: each uses only those of later kinds.
type kind uint8

const (
	kindQP kind = iota
	kindRegion
	kindCQ
	kindPD
	kindChannel
)

// A resource is a node of a Context's dependency graph.
type resource struct {
	owner  *Context
	kind   kind
	serial int
	name   string
	// destroy runs under both of the owner's locks. It reports whether the
	// device's object is gone, which it may be despite an error.
	destroy func() (gone bool, err error)

	closed bool
	uses   []*resource
	users  map[*resource]int // each with its number of references
}

// add enters r in the graph.
func (c *Context) add(r *resource, k kind, noun string, destroy func() (bool, error), uses ...*resource) {
	c.created[k]++
	*r = resource{
		owner: c, kind: k, serial: c.created[k], name: fmt.Sprint(noun, " ", c.created[k]),
		destroy: destroy, uses: uses, users: map[*resource]int{},
	}
	for _, used := range uses {
		used.retain(r)
	}
	c.resources[r] = struct{}{}
}

func (r *resource) retain(user *resource) { r.users[user]++ }

func (r *resource) release(user *resource) {
	if r.users[user]--; r.users[user] == 0 {
		delete(r.users, user)
	}
}

// usableIn says why a call on c may not use r.
func (r *resource) usableIn(c *Context) error {
	switch {
	case r.owner != c:
		return fmt.Errorf("%s belongs to another context", r.name)
	case r.closed || c.closed:
		return fmt.Errorf("%s is %w", r.name, ErrClosed)
	}
	return nil
}

func (r *resource) usable() error { return r.usableIn(r.owner) }

func (r *resource) close() error {
	c := r.owner
	c.closing.Lock()
	defer c.closing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.resources[r]; !exists {
		return nil
	}
	if len(r.users) > 0 {
		inUse := &InUseError{Object: r.name}
		for _, user := range slices.SortedFunc(maps.Keys(r.users), teardownOrder) {
			inUse.Users = append(inUse.Users, user.name)
		}
		return inUse
	}
	return r.remove()
}

// remove destroys r. If the device refuses, r stays in the graph, closed, so
// that a later Close tries again.
func (r *resource) remove() error {
	r.closed = true
	gone, err := r.destroy()
	if gone {
		for _, used := range r.uses {
			used.release(r)
		}
		delete(r.owner.resources, r)
	}
	return err
}

// destroyed makes destroy's result from the device's answer and earlier errors.
func (r *resource) destroyed(err error, earlier ...error) (bool, error) {
	return err == nil, errors.Join(append(earlier, wrap(err, "destroy", r.name))...)
}

func teardownOrder(a, b *resource) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.serial, b.serial))
}
