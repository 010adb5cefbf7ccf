package ibsimwire

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
)

func Example() {
	datagram := Control{Type: Connect, Data: Hello{ID: 4711, Node: "node00005"}.Data()}.Bytes()

	question, err := ParseControl(datagram)
	if err != nil {
		panic(err)
	}
	hello := question.Data.Hello()
	fmt.Printf("%s at %q\n", hello.Node, ClientSocket(DefaultName, ClientID(hello.ID)))
	// Output: node00005 at "@sim:in4711\x00"
}

func TestFrameLayout(t *testing.T) {
	e := Envelope{DLID: 0x0102, SLID: 0x0304, DQP: 0x050607, SQP: 1, Bounced: true, Length: 120}
	var f Frame
	f.SetEnvelope(e)
	f.SetSlot(9)
	want := "01020000 03040000 00050607 00000001 0000006e 00000000 0000000000000078 0000000000000000 0009"
	if got := hex.EncodeToString(f[:42]); got != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := f.Envelope(); got != e {
		t.Errorf("read back %+v, want %+v", got, e)
	}
	if f[24] = 0xff; f.Envelope().Length != mad.Size {
		t.Errorf("a huge length reads as %d", f.Envelope().Length)
	}
}

func TestControlLayout(t *testing.T) {
	hello := Hello{ID: 7, QP: 8, IsSM: true, Node: strings.Repeat("n", 40)}
	got := Control{Slot: 3, Type: GetPKeys, Data: hello.Data()}.Bytes()
	var want []byte
	for _, word := range []uint32{0xdeadbeef, 3, 10, 64, 7, 8, 1} {
		want = host.AppendUint32(want, word)
	}
	want = append(append(want, hello.Node[:31]...), make([]byte, 21)...)
	if !bytes.Equal(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
	for _, bad := range [][]byte{nil, got[:79], append(got, 0), make([]byte, ControlSize)} {
		if _, err := ParseControl(bad); err == nil {
			t.Errorf("accepted %x", bad)
		}
	}
}
