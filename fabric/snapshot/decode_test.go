package snapshot

import (
	"bytes"
	"errors"
	"testing"

	"github.com/madstack/madstack/mad/wire"
)

func TestTheLimitOnUnpackedBytesIsExact(t *testing.T) {
	s := &Snapshot{Source: FromFile}
	s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, NodeGUID: 1}, "host")
	var records bytes.Buffer
	if err := encode(&records, s); err != nil {
		t.Fatal(err)
	}
	size := int64(records.Len())
	if _, err := decode(bytes.NewReader(records.Bytes()), size); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := decode(bytes.NewReader(records.Bytes()), size-1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}
