package fabriccmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/fabric/web"
)

// A checkFormat is the value of check's -o, which also takes html.
type checkFormat struct {
	*output.Format
	html bool
}

func checkFormats() []string { return append(output.Formats(), "html") }

func (f *checkFormat) Set(name string) error {
	f.html = strings.EqualFold(name, "html")
	if !f.html && f.Format.Set(name) != nil {
		return errors.New("want one of " + strings.Join(checkFormats(), ", "))
	}
	return nil
}

func (f *checkFormat) isTable() bool { return !f.html && *f.Format == output.Table }

// writePage writes the report as one file. Its reader sees no exit status, so it says if the check is partial.
func (o *checkOptions) writePage(a *cli.App, s *snapshot.Snapshot, report analysis.Report, readErr error) error {
	skip := func(what string) {
		report.Partial, report.Unexamined = true, append(slices.Clip(report.Unexamined), what)
	}
	if readErr != nil {
		skip(fmt.Sprintf("all that was left to read when the check failed: %v", readErr))
	}
	if o.read.Interval > 0 && !hasInterval(s) {
		skip("the growth of the counters, of which there is one reading")
	}
	return web.WriteHTML(a.Stdout, s, report)
}
