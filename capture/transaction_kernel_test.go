package capture_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/madstack/madstack/capture"
)

func TestTheKernelsTransactions(t *testing.T) {
	for file, want := range map[string]string{
		"rmpp-100k.pcap.gz":             "GetTable complete {102400 512 0}; ",
		"rmpp-100k-loss.pcap.gz":        "GetTable complete {102400 512 125}; ", // tshark counts 637 DATA packets
		"rping-connect-disconnect.pcap": "0x0010 complete {0 0 0}; 0x0013 complete {0 0 0}; 0x0015 complete {0 0 0}; ",
	} {
		f, err := os.Open("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		reader, err := capture.NewReader(f, capture.ReaderConfig{})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for x, err := range capture.Transactions(func(yield func(capture.Record, error) bool) {
			for r, err := reader.Next(); !errors.Is(err, io.EOF) && yield(r, err); {
				r, err = reader.Next()
			}
		}) {
			if err != nil {
				t.Fatal(err)
			}
			what := x.Header.Attr.String()
			if x.Answer.Segments > 0 {
				what = x.Header.Method.String()
			}
			got += fmt.Sprintf("%s %s %v; ", what, x.Outcome, x.Answer)
		}
		if got != want {
			t.Errorf("%s: got %s", file, got)
		}
	}
}
