package fabriccmd

import (
	"errors"
	"slices"
	"strings"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
)

// A fileFormat is one of discover's formats that are not rows.
type fileFormat string

const (
	formatTopo       fileFormat = "topo"
	formatDOT        fileFormat = "dot"
	formatSlurm      fileFormat = "slurm"
	formatSlurmBlock fileFormat = "slurm-block"
	formatSlurmYAML  fileFormat = "slurm-yaml"
	formatKubernetes fileFormat = "k8s"
)

var fileFormats = []fileFormat{formatTopo, formatDOT, formatSlurm, formatSlurmBlock, formatSlurmYAML, formatKubernetes}

// A topologyFormat is the value of discover's -o, which takes more formats than other commands'.
type topologyFormat struct {
	*output.Format
	file fileFormat // "" for rows
}

func topologyFormats() []string {
	names := output.Formats()
	for _, f := range fileFormats {
		names = append(names, string(f))
	}
	return names
}

func (f *topologyFormat) Set(name string) error {
	f.file = fileFormat(strings.ToLower(name))
	if slices.Contains(fileFormats, f.file) {
		return nil
	}
	f.file = ""
	if f.Format.Set(name) != nil {
		return errors.New("want one of " + strings.Join(topologyFormats(), ", "))
	}
	return nil
}
