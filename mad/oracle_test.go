package mad_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
)

// A question is a request of the simulation, whose answer can be checked byte for byte.
type question struct {
	id     uint64
	method mad.Method
	extra  int // bytes that lengthen the request
	size   int // bytes of the answer, after its edition
}

const questionSize, editionSize = 12, 8

func newQuestion(dice *rand.Rand) question {
	q := question{id: dice.Uint64(), method: mad.Get, size: 200 - editionSize}
	switch dice.IntN(20) {
	case 0, 1:
		q.method, q.size = mad.GetTable, dice.IntN(5000)>>dice.IntN(6)
	case 2:
		q.method, q.size, q.extra = mad.GetMulti, dice.IntN(2000), 200+dice.IntN(1000)
	}
	return q
}

// noise returns bytes that depend on the key and on their position.
func noise(key uint64, size int) []byte {
	source, b := rand.NewPCG(key, key), make([]byte, 0, size+8)
	for len(b) < size {
		b = binary.BigEndian.AppendUint64(b, source.Uint64())
	}
	return b[:size]
}

func (q question) encode() []byte {
	b := binary.BigEndian.AppendUint64(request(q.method), q.id)
	return append(binary.BigEndian.AppendUint32(b, uint32(q.size)), noise(q.id, q.extra)...)
}

// answer differs all through with each edition, so that a mix of two is caught.
func (q question) answer(edition uint64) []byte {
	return append(binary.BigEndian.AppendUint64(nil, edition), noise(q.id^edition, q.size)...)
}

func (q question) checkAnswer(message []byte, whole bool) error {
	if want := saOffset + editionSize + q.size; len(message) > want || whole && len(message) != want {
		return fmt.Errorf("%+v was answered with %d bytes, want %d", q, len(message), want)
	}
	if data := message[min(saOffset, len(message)):]; len(data) >= editionSize &&
		!bytes.HasPrefix(q.answer(binary.BigEndian.Uint64(data)), data) {
		return fmt.Errorf("%+v was answered with the wrong bytes", q)
	}
	return nil
}

// An oracle answers questions: mostly at once, and sometimes late, twice or with BUSY.
type oracle struct {
	world *world
	mu    sync.Mutex
	dice  *rand.Rand
}

func newOracle(w *world, seed uint64) *oracle {
	return &oracle{world: w, dice: rand.New(rand.NewPCG(seed, 0))}
}

func (o *oracle) serve(w mad.Responder, r mad.Request) error {
	o.mu.Lock()
	mood, edition, delay := o.dice.IntN(40), o.dice.Uint64(), o.world.someTime(o.dice)
	o.mu.Unlock()
	data := r.Data()
	q := question{id: binary.BigEndian.Uint64(data), size: int(binary.BigEndian.Uint32(data[8:]))}
	if extra := data[questionSize:]; len(data) > 200 && !bytes.Equal(extra, noise(q.id, len(extra))) {
		o.world.Errorf("request %x was reassembled wrongly", q.id)
	}
	switch {
	case r.Header.Method == mad.Send:
		return nil
	case mood == 0:
		return mad.StatusBusy
	case mood == 1:
		time.Sleep(delay)
	case mood <= 3:
		kept, err := r.Keep()
		if err != nil {
			return err
		}
		time.AfterFunc(delay, func() {
			defer kept.Release()
			_ = w.Reply(q.answer(^edition)) // the service may be closed by now
		})
		if mood == 2 {
			return nil
		}
	}
	if err := w.Reply(q.answer(edition)); !errors.Is(err, mad.ErrLimit) {
		return err
	}
	return mad.StatusBusy
}
