package mad

import (
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sizeClasses       = 9 // Size, doubling up to maxPooledSize
	maxPooledSize     = Size << (sizeClasses - 1)
	slabSize          = 16 << 10
	keptPerClass      = 8 << 20 // bytes of free buffers; beyond it the collector gets them
	defaultMaxBuffers = 1 << 18
	poisonByte        = 0xdb
)

// PoolConfig sets up a [Pool]. Its zero value suits production.
type PoolConfig struct {
	// MaxBuffers caps the buffers in use at once: 262,144 by default.
	MaxBuffers int
	// Debug records the stack that receives each buffer, for the [LeakReport], and
	// overwrites released bytes, to expose a slice kept from [Buf.Bytes].
	Debug bool
}

// A Pool hands out buffers and keeps a ledger of those in use. It is safe for concurrent use.
type Pool struct {
	config      PoolConfig
	stacks      bool
	provenances sync.Map // of *provenance by provenanceKey, while stacks are on

	mu    sync.Mutex
	slots []*slot // all of them: the ledger
	free  [sizeClasses][]*slot
	bare  []*slot // free, and without memory
	inUse int
}

type slot struct {
	pool       *Pool
	generation atomic.Uint64 // counts releases
	data       []byte
	from       atomic.Pointer[provenance] // nil stands for a caller, with no stack
	// The pool's lock guards the rest.
	inUse  bool
	issued time.Time
	header Header
}

// A Buf is a handle on pooled bytes. It is a small value: copies refer to the
// same bytes, and all go stale when one is released. The zero Buf is stale.
type Buf struct {
	slot       *slot
	generation uint64
}

// NewPool returns an empty pool.
func NewPool(config PoolConfig) *Pool {
	config.MaxBuffers = positiveOr(config.MaxBuffers, defaultMaxBuffers)
	stacks, _ := strconv.ParseBool(os.Getenv(stacksVariable)) // the report says how to set it
	return &Pool{config: config, stacks: stacks || config.Debug}
}

// Get returns size zero bytes, which the caller owns. It never waits: at the
// pool's cap its error wraps [ErrLimit].
func (p *Pool) Get(size int) (Buf, error) {
	if size < 0 {
		return Buf{}, fmt.Errorf("cannot make a MAD buffer of %d bytes", size)
	}
	b, err := p.issue(size, &Header{}, time.Now())
	if err != nil {
		return Buf{}, err
	}
	b.slot.data = b.slot.data[:size]
	clear(b.slot.data)
	return b.handOver(), nil
}

// issue returns an empty buffer with room for size bytes, entered in the ledger under header.
func (p *Pool) issue(size int, header *Header, now time.Time) (Buf, error) {
	return p.issueTo(nil, size, header, now)
}

// issueTo is issue for a buffer that a pipeline or a stream will hold.
func (p *Pool) issueTo(from *provenance, size int, header *Header, now time.Time) (Buf, error) {
	var oversized []byte
	if size > maxPooledSize {
		oversized = make([]byte, 0, size) // outside the lock, as it can take a while
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inUse >= p.config.MaxBuffers {
		return Buf{}, fmt.Errorf("%w: all %d MAD buffers are in use (PoolConfig.MaxBuffers)", ErrLimit, p.inUse)
	}
	var s *slot
	if oversized != nil {
		s = p.slotFor(oversized)
	} else {
		s = p.freeSlot(sizeClass(size))
	}
	p.inUse++
	s.inUse, s.issued, s.header = true, now, *header
	if s.from.Load() != from {
		s.from.Store(from)
	}
	return Buf{s, s.generation.Load()}, nil
}

// copyOf returns a buffer that holds a copy of a message.
func (p *Pool) copyOf(message []byte, header *Header, now time.Time) (Buf, error) {
	b, err := p.issue(len(message), header, now)
	if err == nil {
		b.slot.data = append(b.slot.data, message...)
	}
	return b, err
}

func sizeClass(size int) int { return bits.Len(uint(max(size, 1)-1) / Size) }

func (p *Pool) freeSlot(class int) *slot {
	if len(p.free[class]) == 0 {
		size := Size << class
		for slab := make([]byte, max(size, slabSize)); len(slab) > 0; slab = slab[size:] {
			p.free[class] = append(p.free[class], p.slotFor(slab[:0:size]))
		}
	}
	return pop(&p.free[class])
}

func (p *Pool) slotFor(memory []byte) *slot {
	if len(p.bare) == 0 {
		s := &slot{pool: p}
		p.slots, p.bare = append(p.slots, s), append(p.bare, s)
	}
	s := pop(&p.bare)
	s.data = memory
	return s
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}

// Valid reports whether b has been issued and not yet released.
func (b Buf) Valid() bool { return b.slot != nil && b.slot.generation.Load() == b.generation }

// Bytes lends the buffer's bytes until it is released. It panics with
// [ErrStale] after that; a slice already taken cannot be checked.
func (b Buf) Bytes() []byte {
	if !b.Valid() {
		panic(ErrStale)
	}
	return slices.Clip(b.slot.data)
}

// Release returns the buffer to its pool, even after the pool's [Service] has
// closed. A second release panics with [ErrStale].
func (b Buf) Release() {
	s := b.slot
	if s == nil || !s.generation.CompareAndSwap(b.generation, b.generation+1) {
		panic(ErrStale)
	}
	p := s.pool
	if p.config.Debug {
		for i := range s.data {
			s.data[i] = poisonByte
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse--
	s.inUse = false
	if class := sizeClass(cap(s.data)); class < sizeClasses && len(p.free[class])*cap(s.data) < keptPerClass {
		s.data, p.free[class] = s.data[:0], append(p.free[class], s)
	} else {
		s.data, p.bare = nil, append(p.bare, s)
	}
}
