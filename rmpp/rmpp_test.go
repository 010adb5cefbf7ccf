package rmpp_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/rmpp"
)

const (
	classSA      = 0x03
	saOffset     = 56
	getTableResp = 0x92
)

var (
	epoch       = time.Unix(1e9, 0)
	rmppClasses = []uint8{classSA, 0x06, 0x10, 0x12, 0x30, 0x4f}
)

func message(class uint8, dataBytes int) []byte {
	m := make([]byte, rmpp.DataOffset(class)+dataBytes)
	for i := range m {
		m[i] = byte(i*7 + i>>8)
	}
	m[0], m[1], m[3] = 1, class, getTableResp
	return m
}

func packet(h rmpp.Header) []byte {
	p := message(classSA, 200)
	h.Flags |= rmpp.Active
	h.Put(p)
	return p
}

func data(segment uint32, flags rmpp.Flags, length uint32) []byte {
	return packet(rmpp.Header{Version: 1, Type: rmpp.Data, Flags: flags, Segment: segment, Length: length})
}

func ack(segment, window uint32) []byte {
	return packet(rmpp.Header{Version: 1, Type: rmpp.Ack, Segment: segment, Length: window})
}

func drain(next func([]byte) bool) (packets [][]byte) {
	for p := make([]byte, 256); next(p); p = make([]byte, 256) {
		packets = append(packets, p)
	}
	return packets
}

func sent(s *rmpp.Sender, now time.Time) [][]byte {
	return drain(func(p []byte) bool { return s.Next(p, now) })
}

// summary writes packets as D1, A1/65, S1 and X122.
func summary(packets [][]byte) string {
	var words []string
	for _, p := range packets {
		switch h := rmpp.ParseHeader(p); h.Type {
		case rmpp.Data:
			words = append(words, fmt.Sprint("D", h.Segment))
		case rmpp.Ack:
			words = append(words, fmt.Sprintf("A%d/%d", h.Segment, h.Length))
		case rmpp.Stop:
			words = append(words, fmt.Sprint("S", uint8(h.Status)))
		default:
			words = append(words, fmt.Sprint("X", uint8(h.Status)))
		}
	}
	return fmt.Sprint(words)
}

func expect(t *testing.T, packets [][]byte, want string) {
	t.Helper()
	if got := summary(packets); got != want {
		t.Fatalf("sent %s, want %s", got, want)
	}
}

func startSender(t *testing.T, dataBytes int) *rmpp.Sender {
	t.Helper()
	s := new(rmpp.Sender)
	if err := s.Start(message(classSA, dataBytes), rmpp.Config{}, epoch); err != nil {
		t.Fatal(err)
	}
	return s
}

func startReceiver(first []byte) (*rmpp.Receiver, *bytes.Buffer) {
	r, got := new(rmpp.Receiver), new(bytes.Buffer)
	r.Start(first, got, rmpp.Config{}, epoch)
	return r, got
}

func TestSegmentHeadersMatchLinux(t *testing.T) {
	for _, c := range []struct {
		dataBytes   int
		first, last string
	}{
		{0, "0101ff000000000100000014", "0101ff000000000100000014"},
		{112, "0101ff000000000100000084", "0101ff000000000100000084"},
		{224, "0101fb000000000100000108", "0101fd00000000020000002c"},
		{1600, "0101fb0000000001000006e0", "0101fd0000000008000000dc"},
	} {
		s := startSender(t, c.dataBytes)
		s.Open(64)
		packets := sent(s, epoch)
		first, last := hex.EncodeToString(packets[0][24:36]), hex.EncodeToString(packets[len(packets)-1][24:36])
		if first != c.first || last != c.last {
			t.Errorf("%d bytes: first %s and last %s, want %s and %s", c.dataBytes, first, last, c.first, c.last)
		}
	}
}

func TestAckRepeatsTheHeadersWithTheMethodTurned(t *testing.T) {
	first := data(1, rmpp.First, 0)
	r, _ := startReceiver(first)
	want := append(slices.Clone(first[:saOffset]), make([]byte, 200)...)
	want[3] = 0x12
	copy(want[24:], []byte{1, 2, 0xf9, 0, 0, 0, 0, 1, 0, 0, 0, 65})
	if got := drain(r.Next); len(got) != 1 || !bytes.Equal(got[0], want) {
		t.Fatalf("ACK is\n%x, want\n%x", got, want)
	}
}

// lossyRun moves a message over a link with a 1 ms round trip, and returns how long that took.
func lossyRun(t *testing.T, m []byte, copies func(p []byte) int, shuffle *rand.Rand) time.Duration {
	t.Helper()
	var s rmpp.Sender
	var r rmpp.Receiver
	var got bytes.Buffer
	now, started := epoch, false
	cross := func(packets [][]byte) (arrived [][]byte) {
		now = now.Add(time.Millisecond / 2)
		for _, p := range packets {
			arrived = append(arrived, slices.Repeat([][]byte{p}, copies(p))...)
		}
		if shuffle != nil {
			shuffle.Shuffle(len(arrived), func(i, j int) { arrived[i], arrived[j] = arrived[j], arrived[i] })
		}
		return arrived
	}
	if err := s.Start(m, rmpp.Config{}, now); err != nil {
		t.Fatal(err)
	}
	for !s.Done() {
		s.Expire(now)
		for _, p := range cross(sent(&s, now)) {
			if started {
				r.Handle(p, now)
			} else {
				r.Start(p, &got, rmpp.Config{}, now)
				started = true
			}
		}
		r.Expire(now)
		for _, p := range cross(drain(r.Next)) {
			s.Handle(p, now)
		}
	}
	if s.Err() != nil || r.Err() != nil || got.Len() != len(m) || !bytes.Equal(got.Bytes()[36:], m[36:]) {
		t.Fatalf("got %d of %d bytes, or the wrong ones; sender: %v; receiver: %v", got.Len(), len(m), s.Err(), r.Err())
	}
	if r.Announced() != int64(len(m)) && len(m) > 36 {
		t.Fatalf("announced %d bytes of %d", r.Announced(), len(m))
	}
	return now.Sub(epoch)
}

func TestEveryClassSurvivesLossDuplicationAndReordering(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		class := rmppClasses[seed%uint64(len(rmppClasses))]
		segment := 256 - rmpp.DataOffset(class)
		size := max(0, segment*random.IntN(1<<random.IntN(9))+random.IntN(3)-1)
		copies := func([]byte) int { return []int{0, 2, 1, 1, 1, 1, 1, 1}[random.IntN(8)] }
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { lossyRun(t, message(class, size), copies, random) })
	}
}

func TestAnyOneLossCostsARoundTripOrAShortTimer(t *testing.T) {
	m := message(classSA, 200*150)
	packets := 0
	clean := lossyRun(t, m, func([]byte) int { packets++; return 1 }, nil)
	for lost := range packets {
		n, limit := -1, 2*time.Millisecond
		took := lossyRun(t, m, func(p []byte) int {
			if n++; n != lost {
				return 1
			}
			if h := rmpp.ParseHeader(p); h.Segment == 1 {
				limit = 101 * time.Millisecond // no round trip has been measured yet
			} else if h.Type == rmpp.Ack || h.Segment == 150 || h.Segment%64 == 1 {
				limit = 12 * time.Millisecond // nothing follows that would reveal the loss
			}
			return 0
		}, nil)
		if took-clean > limit {
			t.Errorf("losing packet %d cost %v, want at most %v", lost, took-clean, limit)
		}
	}
}

func TestReceiverAbortsEachViolation(t *testing.T) {
	const threeSegments = 2*220 + 30
	for name, c := range map[string]struct {
		announced uint32
		packets   [][]byte
		want      rmpp.Status
	}{
		"version":             {0, [][]byte{packet(rmpp.Header{Version: 2, Type: rmpp.Data, Segment: 2})}, rmpp.StatusBadVersion},
		"type":                {0, [][]byte{packet(rmpp.Header{Version: 1, Type: 5})}, rmpp.StatusBadType},
		"status in DATA":      {0, [][]byte{packet(rmpp.Header{Version: 1, Type: rmpp.Data, Segment: 2, Status: 1})}, rmpp.StatusBadStatus},
		"status in STOP":      {0, [][]byte{packet(rmpp.Header{Version: 1, Type: rmpp.Stop, Status: 127})}, rmpp.StatusBadStatus},
		"status in ABORT":     {0, [][]byte{packet(rmpp.Header{Version: 1, Type: rmpp.Abort, Status: 117})}, rmpp.StatusBadStatus},
		"First on segment 2":  {0, [][]byte{data(2, rmpp.First, 0)}, rmpp.StatusBadSegment},
		"no First on 1":       {0, [][]byte{data(1, 0, 0)}, rmpp.StatusBadSegment},
		"segment 0":           {0, [][]byte{data(0, 0, 0)}, rmpp.StatusBadSegment},
		"Last too early":      {threeSegments, [][]byte{data(2, rmpp.Last, 30)}, rmpp.StatusBadLength},
		"Last missing":        {threeSegments, [][]byte{data(3, 0, 0)}, rmpp.StatusBadLength},
		"Last of wrong size":  {threeSegments, [][]byte{data(3, rmpp.Last, 31)}, rmpp.StatusBadLength},
		"Last cuts a header":  {0, [][]byte{data(2, rmpp.Last, 19)}, rmpp.StatusBadLength},
		"Last overflows":      {0, [][]byte{data(2, rmpp.Last, 221)}, rmpp.StatusBadLength},
		"segment after Last":  {0, [][]byte{data(3, rmpp.Last, 30), data(4, 0, 0)}, rmpp.StatusBadLength},
		"Last before another": {0, [][]byte{data(4, 0, 0), data(3, rmpp.Last, 30)}, rmpp.StatusBadLength},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := startReceiver(data(1, rmpp.First, c.announced))
			for _, p := range c.packets {
				drain(r.Next)
				r.Handle(p, epoch)
			}
			expect(t, drain(r.Next), fmt.Sprintf("[X%d]", uint8(c.want)))
			if !r.Done() || !errors.Is(r.Err(), c.want) {
				t.Errorf("error is %v, want %v", r.Err(), c.want)
			}
		})
	}
}

func TestSenderAbortsEachViolation(t *testing.T) {
	for want, p := range map[rmpp.Status][]byte{
		rmpp.StatusBadStatus:      packet(rmpp.Header{Version: 1, Type: rmpp.Ack, Segment: 1, Length: 9, Status: 1}),
		rmpp.StatusWindowTooSmall: ack(1, 0),
		rmpp.StatusSegmentTooBig:  ack(2, 9),
		rmpp.StatusBadVersion:     packet(rmpp.Header{Version: 9, Type: rmpp.Ack}),
		rmpp.StatusBadType:        packet(rmpp.Header{Version: 1}),
	} {
		s := startSender(t, 2000)
		sent(s, epoch)
		s.Handle(p, epoch)
		expect(t, sent(s, epoch), fmt.Sprintf("[X%d]", uint8(want)))
		if !errors.Is(s.Err(), want) {
			t.Errorf("error is %v, want %v", s.Err(), want)
		}
	}
}

func TestEachStopAndAbortIsATypedErrorAndGetsNoReply(t *testing.T) {
	endings := []rmpp.Header{{Version: 1, Type: rmpp.Stop, Status: rmpp.StatusNoResources}}
	for status := rmpp.StatusTooLong; status <= rmpp.StatusUnspecified; status++ {
		endings = append(endings, rmpp.Header{Version: 1, Type: rmpp.Abort, Status: status})
	}
	for _, h := range endings {
		s := startSender(t, 2000)
		r, _ := startReceiver(data(1, rmpp.First, 0))
		s.Handle(packet(h), epoch)
		r.Handle(packet(h), epoch)
		expect(t, append(sent(s, epoch), drain(r.Next)...), "[]")
		for _, err := range []error{s.Err(), r.Err()} {
			if e, ok := errors.AsType[*rmpp.Error](err); !ok || !e.ByPeer || !errors.Is(err, h.Status) {
				t.Errorf("error is %v, want the peer's %v", err, h.Status)
			}
		}
	}
}

func TestSilenceEndsInTooManyRetries(t *testing.T) {
	s := startSender(t, 2000)
	var packets [][]byte
	now := epoch
	for !s.Done() {
		packets = append(packets, sent(s, now)...)
		now = s.Deadline()
		s.Expire(now)
	}
	expect(t, append(packets[:2], sent(s, now)...), "[D1 D1 X126]")
	if now.Sub(epoch) != 10*time.Second || len(packets) > 15 {
		t.Errorf("gave up after %v and %d packets, want 10s and a back-off", now.Sub(epoch), len(packets))
	}
}

func TestATrickleEndsAtTheTotalTime(t *testing.T) {
	var r rmpp.Receiver
	r.Start(data(1, rmpp.First, 0), new(bytes.Buffer), rmpp.Config{Total: 40 * time.Second}, epoch)
	segment := uint32(1)
	for ; !r.Done(); segment++ {
		now := epoch.Add(time.Duration(segment) * time.Second)
		drain(r.Next)
		r.Expire(now)
		r.Handle(data(segment+1, 0, 0), epoch)
		r.Handle(data(segment+2, 0, 0), now)
	}
	expect(t, drain(r.Next), "[X118]")
	if segment != 41 {
		t.Errorf("ended in second %d, want 40", segment-1)
	}
}

func TestReceiverKeepsEarlySegmentsAndAsksForTheGap(t *testing.T) {
	r, got := startReceiver(data(1, rmpp.First, 0))
	expect(t, drain(r.Next), "[A1/65]")
	r.Handle(data(66, 0, 0), epoch)
	expect(t, drain(r.Next), "[]")
	r.Handle(data(3, 0, 0), epoch)
	expect(t, drain(r.Next), "[A1/65]")
	r.Handle(data(4, rmpp.Last, 21), epoch)
	expect(t, drain(r.Next), "[]")
	r.Handle(data(2, 0, 0), epoch)
	expect(t, drain(r.Next), "[A4/65]")

	r.Handle(data(2, 0, 0), epoch)
	expect(t, drain(r.Next), "[A4/65]")
	if !r.Done() || r.Err() != nil || got.Len() != saOffset+601 {
		t.Errorf("got %d bytes and %v, want %d", got.Len(), r.Err(), saOffset+601)
	}
}

func TestSenderIgnoresOldAcksAndShrunkenWindows(t *testing.T) {
	s := startSender(t, 2000)
	expect(t, sent(s, epoch), "[D1]")
	s.Handle(ack(1, 4), epoch)
	expect(t, sent(s, epoch), "[D2 D3 D4]")
	s.Handle(ack(4, 6), epoch)
	s.Handle(ack(1, 9), epoch)
	s.Handle(ack(4, 5), epoch)
	expect(t, sent(s, epoch), "[D5 D6]")
	s.Expire(s.Deadline())
	expect(t, sent(s, epoch), "[D5 D6]")
}

func TestDoubleSidedTurn(t *testing.T) {
	s := startSender(t, 10)
	s.AwaitAnswer()
	r, _ := startReceiver(sent(s, epoch)[0])
	final := drain(r.Next)[0]
	for range 2 {
		s.Handle(final, epoch)
		expect(t, sent(s, epoch), "[A0/1]")
	}

	r.Handle(ack(0, 3), epoch)
	answer := startSender(t, 2000)
	answer.Open(r.AnswerWindow())
	expect(t, sent(answer, epoch), "[D1 D2 D3]")
	answer.Handle(ack(0, 1), epoch)
	expect(t, sent(answer, epoch), "[]")
}

type fullSink struct{}

var errFull = errors.New("full")

func (fullSink) Write([]byte) (int, error) { return 0, errFull }

func TestAFullSinkSendsStop(t *testing.T) {
	var r rmpp.Receiver
	r.Start(data(1, rmpp.First, 0), fullSink{}, rmpp.Config{}, epoch)
	expect(t, drain(r.Next), "[S1]")
	r.Handle(data(1, rmpp.First, 0), epoch.Add(time.Second))
	expect(t, drain(r.Next), "[S1]")
	if !errors.Is(r.Err(), errFull) || !errors.Is(r.Err(), rmpp.StatusNoResources) {
		t.Errorf("error is %v", r.Err())
	}
}

func TestAnUnwrittenHeaderIsNamedAndNotAnswered(t *testing.T) {
	r, got := startReceiver(packet(rmpp.Header{}))
	expect(t, drain(r.Next), "[]")
	if !errors.Is(r.Err(), rmpp.ErrNotSegmented) || got.Len() != 0 {
		t.Errorf("got %d bytes and %v", got.Len(), r.Err())
	}
}
