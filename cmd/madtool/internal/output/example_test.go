package output_test

import (
	"log"
	"os"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
)

func Example() {
	type host struct {
		lid  uint16
		name string
	}
	layout := output.Layout[host]{Columns: []output.Column[host]{
		output.Uint("lid", func(h host) uint16 { return h.lid }),
		output.Text("name", func(h host) string { return h.name }),
	}}
	hosts := []host{{1, "gpu01"}, {1024, "\x1b[2J"}}
	for _, format := range []output.Format{output.Table, output.JSONL} {
		if _, err := output.Print(os.Stdout, format, layout, output.Slice(hosts)); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// LID   NAME
	// 1     gpu01
	// 1024  \x1b[2J
	// {"lid":1,"name":"gpu01"}
	// {"lid":1024,"name":"\u001b[2J"}
}
