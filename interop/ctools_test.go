//go:build interop

package interop

import (
	"path"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

func TestEachProgramOfTheCToolsPackagesGetsAnAnswer(t *testing.T) {
	lab.Need(t, "dpkg")
	programs := 0
	for _, file := range outputLines(t, "dpkg", "--listfiles", "infiniband-diags", "ibutils", "opensm", "ibsim-utils") {
		dir, name := path.Split(file)
		if !strings.HasSuffix(dir, "bin/") || name == "saquery" { // which is a command
			continue
		}
		programs++
		result := lab.Run(t, lab.Command(t, lab.Madtool(t), name, "-v", "--unknown", "1"))
		if result.ExitCode != 2 || !strings.Contains(result.Stderr, "the job of "+name) {
			t.Errorf("madtool %s: %+v", name, result)
		}
	}
	if programs < 40 {
		t.Errorf("the packages list only %d programs", programs)
	}
}
