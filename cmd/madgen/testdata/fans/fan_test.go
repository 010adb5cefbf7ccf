package fans

import (
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

func TestReadFan(t *testing.T) {
	var network madtest.Network
	fans := []Fan{{RPM: 9000, Celsius: 41}, {Celsius: -5, Failed: true}}
	if _, err := serve(madtest.NewService(t, network.Attach(1), mad.Config{}), fans); err != nil {
		t.Fatal(err)
	}
	service := madtest.NewService(t, network.Attach(2), mad.Config{})
	if fan, err := readFan(t.Context(), service, 1, 1); fan != fans[1] || err != nil {
		t.Errorf("got %+v, %v", fan, err)
	}
	if _, err := readFan(t.Context(), service, 1, 2); !errors.Is(err, mad.StatusInvalidValue) {
		t.Errorf("a fan that is not there gave %v", err)
	}
}

func TestKnownEncoding(t *testing.T) {
	value := mixed{
		Odd: 0x010203, On: true, Volts: -2, Wide: true, MAC: mac{1, 2, 3, 4, 5, 6}, LID: 7, Warn: limit{-1, 2},
		Lanes: [lanes]limit{{1, 2}, {-8, 4}, {7, 6}}, Askew: [2]byte{0xab, 0xcd}, Key: 9,
	}
	encoded := make([]byte, value.Size())
	value.Put(encoded)
	if got, want := hex.EncodeToString(encoded), "010203"+"ffe001"+"010203040506"+"0007"+"f2"+"128476"+"0abcd0"+"0000000000000009"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	var back mixed
	if err := back.Decode(encoded); back != value || err != nil {
		t.Errorf("decoded %+v, %v", back, err)
	}
	var texts []string
	for _, f := range value.Fields() {
		texts = append(texts, f.Name+"="+string(f.AppendText(nil, encoded)))
	}
	const want = "odd=66051 on=true volts=-2 wide=true mac=0x010203040506 lid=7 warn_low=-1 warn_high=2 " +
		"lane_low=1,-8,7 lane_high=2,4,6 askew=171,205 key=0x0000000000000009"
	if got := strings.Join(texts, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// The field tables read and write bit by bit, and share no code with the codecs.
func TestCodecsAgreeWithFieldTables(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, attr := range slices.Repeat([]wire.Attribute{new(Fan), new(mixed), new(packed), new(long), new(empty)}, 20) {
		noise, encoded, parsed := make([]byte, attr.Size()), make([]byte, attr.Size()), make([]byte, attr.Size())
		random.Read(noise)
		if err := attr.Decode(noise[1:]); !errors.Is(err, mad.ErrMalformed) {
			t.Fatalf("%T: short input gave %v", attr, err)
		}
		if err := attr.Decode(noise); err != nil {
			t.Fatal(err)
		}
		attr.Put(encoded)
		for _, f := range attr.Fields() {
			err := f.Parse(parsed, string(f.AppendText(nil, noise)))
			if err != nil || f.Compare(noise, encoded) != 0 || f.Compare(noise, parsed) != 0 {
				t.Fatalf("%T: %s changed (%v)", attr, f.Name, err)
			}
		}
	}
}
