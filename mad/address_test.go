package mad_test

import (
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/madstack/madstack/mad"
)

func TestHeaderBytes(t *testing.T) {
	h := mad.Header{Class: 3, Version: 2, Method: 0x92, Status: 0x0405, ClassSpecific: 0x0607, TID: 0x08090a0b0c0d0e0f, Attr: 0x1011, Modifier: 0x14151617}
	b := pattern(mad.HeaderSize)
	h.Put(b)
	back, err := mad.ParseHeader(b)
	if got := hex.EncodeToString(b); got != "010302920405060708090a0b0c0d0e0f1011000014151617" || back != h || err != nil {
		t.Errorf("encoded as %s, and read back as %+v: %v", got, back, err)
	}
}

func TestAddressesAsText(t *testing.T) {
	const guid mad.GUID = 0x0002c903007b78b0
	for _, text := range []string{"0x0002c903007b78b0", "0X2C903007B78B0", "2c903007b78b0", "0002:c903:007b:78b0"} {
		if got, err := mad.ParseGUID(text); got != guid || err != nil {
			t.Errorf("%s reads as %v: %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0x", "-1", "1:2", "0x10002c903007b78b0", "10.0.0.1", "fe80::1%ib0"} {
		_, guidErr := mad.ParseGUID(text)
		if _, gidErr := mad.ParseGID(text); guidErr == nil || gidErr == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	type port struct {
		GUID mad.GUID
		GID  mad.GID
	}
	var back port
	want := port{guid, mad.DefaultGIDPrefix.GID(guid)}
	text, _ := json.Marshal(want)
	if err := json.Unmarshal(text, &back); err != nil || back != want || string(text) != `{"GUID":"0x0002c903007b78b0","GID":"fe80::2:c903:7b:78b0"}` {
		t.Errorf("%s reads back as %v: %v", text, back, err)
	}
}

func TestPKeyIndexPrefersFullMembership(t *testing.T) {
	port := mad.Port{PKeys: []mad.PKey{0x8001, 0x7fff, 0x8000, 0xffff, 0x0002}}
	for key, want := range map[mad.PKey]int{0xffff: 3, 0x7fff: 3, 0x8002: 4, 0x0003: -1, 0: -1} {
		if index, ok := port.PKeyIndex(key); ok != (want >= 0) || ok && int(index) != want {
			t.Errorf("key %#x is at %d (%v), want %d", key, index, ok, want)
		}
	}
}
