//go:build interop

package interop

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

const (
	installModule  = "github.com/madstack/madstack"
	installVersion = "v0.0.1-test"
	hostPlatform   = runtime.GOOS + "/" + runtime.GOARCH
)

// outputIn runs a program that must succeed in dir, and returns what it printed.
func outputIn(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := lab.Command(t, program, args...)
	cmd.Dir = dir
	result := lab.Run(t, cmd)
	if result.ExitCode != 0 {
		t.Fatalf("%s %q: exit %d: %s%s", program, args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func wantDemoNodes(t *testing.T, program string, args ...string) {
	t.Helper()
	nodes := outputIn(t, t.TempDir(), program, args...)
	for _, name := range []string{"mgmt01 mlx5_0", "gpu06 mlx5_2", "leaf02"} {
		if !strings.Contains(nodes, name) {
			t.Errorf("%s does not list %s:\n%s", program, name, nodes)
		}
	}
}

// wantDemoPage asks for every file of the page, and for the fabric that it shows.
func wantDemoPage(t *testing.T, madtool string) {
	t.Helper()
	const static = "../fabric/web/static"
	files, err := os.ReadDir(static)
	if err != nil {
		t.Fatal(err)
	}
	url := "http://" + startListener(t, "ready url=http://", "env", "-C", t.TempDir(), madtool, "--sim", "demo", "web", "--listen=127.0.0.1:0") + "/"
	for _, file := range files {
		want, err := os.ReadFile(filepath.Join(static, file.Name()))
		if err != nil {
			t.Fatal(err)
		}
		if got := httpBody(t, url+strings.TrimSuffix(file.Name(), "index.html")); got != string(want) {
			t.Errorf("%s is served as %.100q", file.Name(), got)
		}
	}
	if got := httpBody(t, url+"api/overview"); !strings.Contains(got, `"switches":6`) {
		t.Errorf("the overview lacks the demo's switches: %.300s", got)
	}
}

func wantWorkingMadtool(t *testing.T, path string) {
	t.Helper()
	wantDemoNodes(t, path, "--sim", "demo", "sa", "nodes")
	wantDemoPage(t, path)
	got := outputIn(t, t.TempDir(), path, "--version")
	if want := "madtool version " + installVersion + " " + runtime.Version() + " " + hostPlatform; got != want {
		t.Errorf("--version printed %q, want %q", got, want)
	}
}

func TestInstallFromTheReleaseArchive(t *testing.T) {
	lab.Need(t, "bash", "tar", "sha256sum")
	dist, prefix := t.TempDir(), t.TempDir()
	t.Setenv("DIST", dist)
	outputIn(t, "..", "scripts/release", installVersion, hostPlatform)
	archive := strings.TrimSuffix(outputIn(t, dist, "env", "LC_ALL=C", "sha256sum", "-c", "SHA256SUMS"), ": OK")
	outputIn(t, dist, "tar", "-xzf", archive, "--strip-components=1", "-C", prefix)

	madtool := filepath.Join(prefix, "bin", "madtool")
	wantWorkingMadtool(t, madtool)
	t.Setenv("MADTOOL_SIM", "demo")
	wantDemoNodes(t, filepath.Join(prefix, "bin", "saquery"))

	binary, err := elf.Open(madtool)
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Error("madtool is linked dynamically")
	}

	if files := outputIn(t, dist, "tar", "-tzf", archive); strings.Contains(files, "simib") {
		t.Errorf("the archive holds the lab's kernel module, which is under the GPL:\n%s", files)
	}
	for file, phrase := range map[string]string{
		"man/man1/madtool.1":                           "Query an InfiniBand subnet",
		"man/man1/madtool-sa-nodes.1":                  "--where",
		"bash-completion/completions/madtool":          "__start_madtool",
		"zsh/site-functions/_madtool":                  "#compdef madtool",
		"fish/vendor_completions.d/madtool.fish":       "complete -c madtool",
		"doc/madstack/README.md":                       "# madstack",
		"doc/madstack/docs/install.md":                 "go install",
		"doc/madstack/deploy/madtool-exporter.service": "ExecStart",
	} {
		if text, err := os.ReadFile(filepath.Join(prefix, "share", file)); err != nil {
			t.Error(err)
		} else if !strings.Contains(string(text), phrase) {
			t.Errorf("share/%s lacks %q", file, phrase)
		}
	}
}

// publishLocally tags the work tree in a bare repository, and has the go command
// fetch madstack from there and the other modules from the module cache.
func publishLocally(t *testing.T) {
	t.Helper()
	lab.Need(t, "git")
	outputIn(t, "..", "go", "mod", "download")
	downloads := filepath.Join(outputIn(t, "..", "go", "env", "GOMODCACHE"), "cache", "download")
	repository := t.TempDir()
	for name, value := range map[string]string{
		"GIT_ALLOW_PROTOCOL": "file", // were the rewrite to miss, git would fail rather than dial
		"GIT_CONFIG_GLOBAL":  os.DevNull,
		"GIT_CONFIG_COUNT":   "1",
		"GIT_CONFIG_KEY_0":   "url.file://" + repository + ".insteadOf",
		"GIT_CONFIG_VALUE_0": "https://" + installModule,
		"GOPRIVATE":          installModule,
		"GONOPROXY":          installModule,
		"GOPROXY":            "file://" + downloads,
		"GOSUMDB":            "off",
		"GOMODCACHE":         t.TempDir(),             // the real one must not keep a made-up version
		"GOFLAGS":            "-modcacherw -trimpath", // -trimpath shares compiled packages with the release
		"CGO_ENABLED":        "0",
	} {
		t.Setenv(name, value)
	}
	outputIn(t, repository, "git", "init", "--bare")
	git := []string{"--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.invalid"}
	for _, args := range [][]string{{"add", "."}, {"commit", "-m", "Snapshot"}, {"tag", installVersion}} {
		outputIn(t, "..", "git", slices.Concat(git, args)...)
	}
}

func TestInstallFromGit(t *testing.T) {
	publishLocally(t)

	t.Run("madtool", func(t *testing.T) {
		bin := t.TempDir()
		t.Setenv("GOBIN", bin)
		outputIn(t, bin, "go", "install", installModule+"/cmd/madtool@"+installVersion)
		wantWorkingMadtool(t, filepath.Join(bin, "madtool"))
	})

	t.Run("library", func(t *testing.T) {
		module := t.TempDir()
		if err := os.WriteFile(filepath.Join(module, "main.go"), []byte(nodeListerSource), 0o600); err != nil {
			t.Fatal(err)
		}
		outputIn(t, module, "go", "mod", "init", "example.invalid/nodes")
		outputIn(t, module, "go", "get", installModule+"@"+installVersion)
		outputIn(t, module, "go", "build", "-mod=mod")
		wantDemoNodes(t, filepath.Join(module, "nodes"))
	})
}

const nodeListerSource = `package main

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func main() {
	ctx := context.Background()
	subnet := must(sim.Start(ctx, sim.Demo(), sim.Config{}))
	defer subnet.Close()
	service := mad.NewService(must(subnet.Attach("gpu01 mlx5_2")), mad.Config{})
	defer service.Close()
	client := must(sa.NewClient(ctx, service, sa.Config{}))
	for node, err := range sa.Table[wire.NodeRecord](ctx, client) {
		fmt.Printf("%+v\n", must(node, err))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
`
