package fuzz

import (
	"bytes"
	"errors"
	"testing"

	"github.com/madstack/madstack/internal/framing"
)

// A streamSide drives a framing.Stream as verbs/rdmanet does, with no adapter.
type streamSide struct {
	*framing.Stream
	memory  []byte
	posted  []framing.Slot
	sent    [][]byte // frames on their way to the peer
	written []byte
	read    []byte
}

func newStreamSide() *streamSide {
	s := &streamSide{memory: make([]byte, framing.Slots*framing.FrameSize)}
	s.Stream = framing.NewStream(s.memory)
	s.advance()
	return s
}

func (s *streamSide) advance() {
	for slot, ok := s.Vacant(); ok; slot, ok = s.Vacant() {
		s.posted = append(s.posted, slot)
	}
	s.send(s.Credit)
}

var frameScratch = make([]byte, framing.FrameSize)

func (s *streamSide) send(write func(frame []byte) int) {
	if length := write(frameScratch); length > 0 {
		s.sent = append(s.sent, bytes.Clone(frameScratch[:length]))
	}
}

func (s *streamSide) write(p []byte) (n int) {
	s.send(func(frame []byte) (length int) {
		length, n = s.Data(frame, p)
		return length
	})
	s.written = append(s.written, p[:n]...)
	return n
}

func (s *streamSide) readUpTo(size int) int {
	p := make([]byte, size)
	n := s.Read(p)
	s.read = append(s.read, p[:n]...)
	s.advance()
	return n
}

func (s *streamSide) receive(t *testing.T, frame []byte) error {
	if len(s.posted) == 0 {
		t.Fatal("no receive is posted")
	}
	slot := s.posted[0]
	s.posted = s.posted[1:]
	copy(s.memory[int(slot)*framing.FrameSize:][:framing.FrameSize], frame)
	defer s.advance()
	return s.Receive(slot, len(frame))
}

func (s *streamSide) deliverTo(t *testing.T, peer *streamSide) {
	if len(s.sent) > len(peer.posted) {
		t.Fatalf("%d frames are on their way to %d receives", len(s.sent), len(peer.posted))
	}
	if len(s.sent) > 0 {
		if err := peer.receive(t, s.sent[0]); err != nil {
			t.Fatal(err)
		}
		s.sent = s.sent[1:]
	}
}

// counting returns bytes that differ by their place and by start.
func counting(start, size int) []byte {
	p := make([]byte, size)
	for i := range p {
		p[i] = byte((start + i) % 251)
	}
	return p
}

// FuzzFramingPeer gives a stream any frames. It must refuse one, or give its data back in order from bounded memory.
func FuzzFramingPeer(f *testing.F) {
	// A step is an action, a frame's kind and credits, and a size.
	f.Add([]byte{0, 1, 0, 5, 2, 0, 0, 9, 0, 2, 1, 1, 1, 0, 0, 3, 0, 3, 0, 1, 0, 1, 0, 5})
	f.Add(bytes.Repeat([]byte{0, 1, 0, 128}, framing.Window+1))
	f.Add(append(framing.Hello(), 0, 0, 0, 0))
	f.Fuzz(func(t *testing.T, script []byte) {
		if err := framing.CheckHello(script); (err == nil) != bytes.HasPrefix(script, framing.Hello()) {
			t.Fatalf("as a hello it gave %v", err)
		}
		s := newStreamSide()
		var accepted []byte
		for script = script[:min(len(script), 1000)]; len(script) >= 4; script = script[4:] {
			size := int(script[3]) * int(script[3])
			switch script[0] % 3 {
			case 0:
				frame := counting(len(accepted), size+int(script[3]%2))
				copy(frame, script[1:3])
				switch err := s.receive(t, frame); {
				case err == nil:
					accepted = append(accepted, frame[2:]...)
				case errors.Is(err, framing.ErrProtocol):
					script = script[:4] // the connection ends
				default:
					t.Fatal(err)
				}
			case 1:
				s.readUpTo(size)
			case 2:
				s.write(make([]byte, size))
			}
		}
		s.readUpTo(framing.Window * framing.MaxData)
		if !bytes.Equal(s.read, accepted) {
			t.Fatalf("accepted %d bytes, and read %d that differ", len(accepted), len(s.read))
		}
	})
}

// FuzzFramingPair runs two streams in any order. No frame may find the peer without a
// receive, each must read what the other wrote, and neither may be left stuck.
func FuzzFramingPair(f *testing.F) {
	// A step is a side with its action, and a size.
	f.Add([]byte{0, 5, 2, 0, 5, 2, 1, 200, 3, 0, 6, 0, 4, 9})
	f.Add(bytes.Repeat([]byte{0, 128, 1, 3, 2, 0, 3, 0, 0, 91, 5, 100}, 2*framing.Window))
	f.Fuzz(func(t *testing.T, script []byte) {
		sides, ended := [2]*streamSide{newStreamSide(), newStreamSide()}, [2]bool{}
		for script = script[:min(len(script), 1000)]; len(script) >= 2; script = script[2:] {
			i, size := script[0]%2, int(script[1])*int(script[1])
			switch s := sides[i]; script[0] / 2 % 4 {
			case 0:
				s.write(counting(len(s.written), size))
			case 1:
				s.deliverTo(t, sides[1-i])
			case 2:
				s.readUpTo(size)
			case 3:
				s.send(s.End)
				ended[i] = true
			}
		}
		for i, s := range sides {
			peer := sides[1-i]
			for len(s.sent)+len(peer.sent) > 0 || peer.readUpTo(framing.MaxData) > 0 {
				s.deliverTo(t, peer)
				peer.deliverTo(t, s)
			}
			if !bytes.Equal(peer.read, s.written) || peer.Ended() != ended[i] {
				t.Fatalf("wrote %d bytes and ended: %v; read %d and ended: %v", len(s.written), ended[i], len(peer.read), peer.Ended())
			}
			if !ended[i] && s.write([]byte{0}) == 0 {
				t.Fatal("all was read, and still there is no credit")
			}
		}
	})
}
