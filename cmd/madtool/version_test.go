package main

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestVersionTellsTheBuild(t *testing.T) {
	var tr trial
	tr.want(t.Context(), t, "--version", cli.ExitOK, "")
	info, _ := debug.ReadBuildInfo()
	want := "madtool version " + sourceVersion(info) + " " + runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH + "\n"
	if got := tr.stdout.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSourceVersion(t *testing.T) {
	checkout := func(version, modified string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Version: version}, Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123"}, {Key: "vcs.modified", Value: modified},
		}}
	}
	for want, info := range map[string]*debug.BuildInfo{
		"(devel)":            nil,
		"v1.2.3":             checkout("v1.2.3", "false"),
		"0123456789ab":       checkout("(devel)", "false"),
		"0123456789ab+dirty": checkout("", "true"),
	} {
		if got := sourceVersion(info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
