package fuzz

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A script turns a fuzz input into choices. Zero is always the tamest choice,
// and is what an exhausted script gives.
type script struct{ rest []byte }

// newScript cuts the input, so that no run is slow merely for being long.
func newScript(input []byte) *script { return &script{input[:min(len(input), 2048)]} }

func (s *script) more() bool { return len(s.rest) > 0 }

func (s *script) byte() byte { return s.bytes(1)[0] }

func (s *script) bytes(n int) []byte {
	b := make([]byte, n)
	s.rest = s.rest[copy(b, s.rest):]
	return b
}

// below returns a number from 0 to n-1, for n up to 65,536.
func (s *script) below(n int) int {
	v := int(s.byte())
	if n > 256 {
		v = v<<8 | int(s.byte())
	}
	return v % n
}

// oneIn is true for one of every n values of a byte.
func (s *script) oneIn(n int) bool { return s.below(n) == n-1 }

func (s *script) pause() time.Duration {
	const ms = time.Millisecond
	return choose(s, 0, ms, 4*ms, 12*ms, 50*ms, 110*ms, 400*ms, 1100*ms)
}

// damage sometimes overwrites one byte of b.
func (s *script) damage(b []byte) {
	if s.oneIn(16) {
		b[s.below(len(b))] = s.byte()
	}
}

func choose[T any](s *script, options ...T) T { return options[s.below(len(options))] }

// addScripts seeds a target with the tamest script, and fixed random ones of growing length.
func addScripts(f *testing.F, count int) {
	f.Add(make([]byte, 64))
	random := rand.NewChaCha8([32]byte{})
	for i := range count {
		seed := make([]byte, 32+i*512/count)
		_, _ = random.Read(seed) // never fails
		f.Add(seed)
	}
}

// numbered returns bytes in which a shift or a swap of segments shows.
func numbered(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(1 + i%251)
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
