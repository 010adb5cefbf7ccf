package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// releaseVersion is set by the linker: -ldflags "-X main.releaseVersion=v1.2.3".
var releaseVersion string

func addVersionFlag(root *cobra.Command) {
	info, _ := debug.ReadBuildInfo()
	root.Version = fmt.Sprintf("%s %s %s/%s", cmp.Or(releaseVersion, sourceVersion(info)), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.Flags().Bool("version", false, "print the version, Go release and platform") // cobra's own would also take -v
}

// sourceVersion is the module's version, or failing that its revision.
func sourceVersion(info *debug.BuildInfo) string {
	const unversioned = "(devel)"
	if info == nil {
		return unversioned
	}
	if v := info.Main.Version; v != "" && v != unversioned {
		return v
	}
	version, suffix := unversioned, ""
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			version = fmt.Sprintf("%.12s", setting.Value)
		case setting.Key == "vcs.modified" && setting.Value == "true":
			suffix = "+dirty"
		}
	}
	return version + suffix
}
