//go:build ibverbs && cgo && linux

package ibverbs

import (
	"fmt"
	"sync"
	"syscall"
)

// A table names C objects by handles that are never reused, so that a stale
// handle is an error and not a use after free. WaitEvent is why it has a lock.
type table[H ~uint64, T any] struct {
	mu      sync.Mutex
	last    H
	objects map[H]T
}

func (t *table[H, T]) add(object T) H {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.objects == nil {
		t.objects = map[H]T{}
	}
	t.last++
	t.objects[t.last] = object
	return t.last
}

func (t *table[H, T]) get(handle H) (T, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	object, ok := t.objects[handle]
	if !ok {
		return object, fmt.Errorf("unknown %T %d: %w", handle, handle, syscall.EINVAL)
	}
	return object, nil
}

// remove forgets an object if destroy succeeds.
func (t *table[H, T]) remove(handle H, destroy func(T) error) (T, error) {
	object, err := t.get(handle)
	if err != nil {
		return object, err
	}
	if err := destroy(object); err != nil {
		return object, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.objects, handle)
	return object, nil
}

// clear forgets every object, and returns them.
func (t *table[H, T]) clear() map[H]T {
	t.mu.Lock()
	defer t.mu.Unlock()
	objects := t.objects
	t.objects = nil
	return objects
}
