package capture_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/rmpp"
)

func tapped(t *testing.T, inner mad.Transport, w io.Writer, config capture.TapConfig) mad.Transport {
	t.Helper()
	tap, err := capture.Tap(t.Context(), inner, w, config)
	if err != nil {
		t.Fatal(err)
	}
	return tap
}

func recordedIn(t *testing.T, file []byte) (all []capture.Record) {
	t.Helper()
	reader, err := capture.NewReader(bytes.NewReader(file), capture.ReaderConfig{})
	for err == nil {
		var r capture.Record
		if r, err = reader.Next(); err == nil {
			r.MAD = slices.Clone(r.MAD)
			all = append(all, r)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return all
}

func keyedGet(to mad.LID, tid mad.TID) mad.Packet {
	b := make([]byte, 56)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Get, TID: tid, Attr: 1}.Put(b)
	copy(b[36:], "a secret")
	return mad.Packet{Addr: mad.Addr{LID: to, QP: 1, SL: 3}, Data: b, Timeout: time.Second}
}

func sendAndReceive(t *testing.T, transport mad.Transport, p mad.Packet) mad.Packet {
	t.Helper()
	in := []mad.Packet{{Data: make([]byte, mad.Size)}}
	if _, err := transport.Send([]mad.Packet{p}); err != nil {
		t.Fatal(err)
	}
	if _, err := transport.Recv(in); err != nil {
		t.Fatal(err)
	}
	return in[0]
}

func TestTapConforms(t *testing.T) {
	madtest.Conformance(t, func(t *testing.T) madtest.Pair {
		network := new(madtest.Network)
		return madtest.Pair{
			A: tapped(t, network.Attach(2), io.Discard, capture.TapConfig{}), ToA: mad.Addr{LID: 2, QP: 1},
			B: tapped(t, network.Attach(3), io.Discard, capture.TapConfig{}), ToB: mad.Addr{LID: 3, QP: 1},
			RemoveA: func() { network.Remove(2) },
		}
	})
}

func TestTapRecordsPacketsAtOnceButNoTimeoutReports(t *testing.T) {
	for _, showKeys := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var network madtest.Network
			var file bytes.Buffer
			defer network.Attach(1).Close()
			tap := tapped(t, network.Attach(2), &file, capture.TapConfig{ShowKeys: showKeys})
			defer tap.Close()
			request := keyedGet(1, 0x77<<32|5)
			answer, _ := mad.ParseHeader(sendAndReceive(t, tap, request).Data)
			if !sendAndReceive(t, tap, keyedGet(9, 6)).TimedOut {
				t.Fatal("an absent port answered")
			}
			var got []string
			for _, r := range recordedIn(t, file.Bytes()) {
				got = append(got, fmt.Sprint(r.Source, r.Destination, r.Header.Method, r.Header.TID, len(r.MAD)))
			}
			want := []string{"2 1 Get 0x0000000000000005 256", fmt.Sprint("1 2 GetResp ", answer.TID, " 256"), "2 9 Get 0x0000000000000006 256"}
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			if bytes.Contains(file.Bytes(), []byte("a secret")) != showKeys || !bytes.Equal(request.Data, keyedGet(1, 0x77<<32|5).Data) {
				t.Errorf("ShowKeys %t is not obeyed, or the request was changed", showKeys)
			}
		})
	}
}

// A lingeringLink sends only the first packet of a batch, and is slow to say so.
type lingeringLink struct{ mad.Transport }

func (l lingeringLink) Send(packets []mad.Packet) (int, error) {
	n, _ := l.Transport.Send(packets[:1])
	time.Sleep(time.Millisecond)
	return n, io.ErrShortWrite
}

func TestAnAnswerFollowsItsRequestAndUnsentPacketsAreLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network madtest.Network
		var file bytes.Buffer
		defer network.Attach(1).Close()
		tap := tapped(t, lingeringLink{network.Attach(2)}, &file, capture.TapConfig{})
		defer tap.Close()
		received := make(chan error)
		go func() {
			_, err := tap.Recv([]mad.Packet{{Data: make([]byte, mad.Size)}})
			received <- err
		}()
		if n, err := tap.Send([]mad.Packet{keyedGet(1, 1), keyedGet(1, 2)}); n != 1 || err == nil || <-received != nil {
			t.Fatal(n, err)
		}
		if all := recordedIn(t, file.Bytes()); len(all) != 2 || all[0].Header.Method != mad.Get || all[1].Header.Method != mad.GetResp {
			t.Errorf("recorded %v", all)
		}
	})
}

// A lateLink has no LID when it is first asked.
type lateLink struct {
	mad.Transport
	asked bool
	first mad.LID
}

func (l *lateLink) Port(ctx context.Context) (mad.Port, error) {
	if !l.asked {
		l.asked = true
		return mad.Port{LID: l.first}, nil
	}
	return l.Transport.Port(ctx)
}

func TestALIDAssignedDuringTheRunIsRecorded(t *testing.T) {
	for _, first := range []mad.LID{0, mad.PermissiveLID} { // mlx5 has the second
		var file bytes.Buffer
		tap := tapped(t, &lateLink{Transport: new(madtest.Network).Attach(2), first: first}, &file, capture.TapConfig{})
		defer tap.Close()
		sendAndReceive(t, tap, keyedGet(2, 1))
		if r := recordedIn(t, file.Bytes())[0]; r.Source.LID != 2 {
			t.Errorf("after LID %d, the source is %v", first, r.Source)
		}
	}
}

type offloadingLink struct{ mad.Transport }

func (offloadingLink) OffloadsRMPP() bool                     { return true }
func (offloadingLink) Send(packets []mad.Packet) (int, error) { return len(packets), nil }

func TestAnOffloadedMessageIsRecordedAsItsSegments(t *testing.T) {
	for size, segments := range map[int]int{0: 1, 200: 1, 201: 2, 60_007: 301} {
		var file bytes.Buffer
		tap := tapped(t, offloadingLink{new(madtest.Network).Attach(2)}, &file, capture.TapConfig{})
		message := bytes.Repeat([]byte{1, 2, 3}, 56+size)[:56+size]
		mad.Header{Class: mad.ClassSA, Method: mad.GetTableResp}.Put(message)
		rmpp.Header{Flags: rmpp.Active}.Put(message)
		_, err := tap.Send([]mad.Packet{{Addr: mad.Addr{LID: 1, QP: 1}, Data: message}})
		if err := errors.Join(err, tap.Close()); err != nil {
			t.Fatal(err)
		}
		var data []byte
		all := recordedIn(t, file.Bytes())
		for _, r := range all {
			h := rmpp.ParseHeader(r.MAD)
			if data = append(data, r.MAD[56:]...); h.Flags&rmpp.Last != 0 {
				data = data[:len(data)-220+int(h.Length)]
			}
		}
		if len(all) != segments || !bytes.Equal(data, message[56:]) {
			t.Errorf("%d bytes became %d in %d segments", size, len(data), len(all))
		}
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, syscall.ENOSPC
	}
	return len(b), nil
}

func TestAFullDiskIsAnErrorButStopsNoTraffic(t *testing.T) {
	var network madtest.Network
	defer network.Attach(1).Close()
	port, reports := network.Attach(2), 0
	if _, err := capture.Tap(t.Context(), port, &fullDisk{}, capture.TapConfig{}); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Tap returned %v", err)
	}
	tap := tapped(t, port, &fullDisk{400}, capture.TapConfig{OnError: func(error) { reports++ }})
	sendAndReceive(t, tap, keyedGet(1, 1))
	sendAndReceive(t, tap, keyedGet(1, 2))
	if err := mad.NewService(tap, mad.Config{}).Close(); !errors.Is(err, syscall.ENOSPC) || reports != 1 {
		t.Errorf("Close returned %v, after %d reports", err, reports)
	}
}

// The fixture is of "madtool --sim demo sa sms". It must never be recorded again.
func TestAStoredRecordingStaysReadable(t *testing.T) {
	file, err := os.ReadFile("testdata/recorded.pcap")
	if err != nil {
		t.Fatal(err)
	}
	all := recordedIn(t, file)
	r := all[len(all)-2]
	got := fmt.Sprint(r.Frame, r.Time.UnixNano(), r.Source, r.Header.Class, r.Header.Method, r.Header.Attr, r.Header.TID)
	if want := "29 1798185645641215892 1 SA GetTableResp 0x0018 0x00000002f96df065"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
