package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const readme = "../README.md"

var (
	link        = regexp.MustCompile(`(?:\]\(|src=")([^)"]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	goBlock     = regexp.MustCompile("(?s)```go\n(.*?)```")
	// A name that ends in "..." stands for all that start with it.
	testName = regexp.MustCompile(`\b((?:Test|Fuzz|Benchmark)[A-Z]\w*(?:\.\.\.)?)`)
	testFunc = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w*)\(`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// pages returns the text of the README and of each page here, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, readme) {
		texts[path] = read(t, path)
	}
	return texts
}

// captures returns the first group of each match.
func captures(pattern *regexp.Regexp, text string) []string {
	var groups []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// anchor is GitHub's name for a heading.
func anchor(title string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

func TestLinksResolve(t *testing.T) {
	for path, text := range pages(t) {
		for _, target := range captures(link, goBlock.ReplaceAllString(text, "")) {
			if strings.Contains(target, "://") {
				continue
			}
			file, section, _ := strings.Cut(target, "#")
			if file == "" {
				file = filepath.Base(path)
			}
			file = filepath.Join(filepath.Dir(path), file)
			isSection := func(title string) bool { return anchor(title) == section }
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s links to %s: %v", path, target, err)
			} else if section != "" && !slices.ContainsFunc(captures(heading, read(t, file)), isSection) {
				t.Errorf("%s links to %s, which has no such heading", path, target)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	texts := pages(t)
	for path := range texts {
		if path != readme && !strings.Contains(texts[readme], "](docs/"+path+") |") {
			t.Errorf("the README's table lacks %s", path)
		}
	}
}

func TestTheLibraryPageQuotesCodeThatRuns(t *testing.T) {
	var source string
	for _, path := range []string{"example_test.go", "leak_test.go", "watch_test.go", "../cmd/madgen/testdata/fans/fan.go", "../cmd/madgen/testdata/fans/read.go"} {
		source += strings.ReplaceAll(read(t, path), "\t", "")
	}
	blocks := captures(goBlock, read(t, "library.md"))
	if len(blocks) == 0 {
		t.Fatal("library.md has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(source, strings.ReplaceAll(block, "\t", "")) {
			t.Errorf("no test runs this code of library.md:\n%s", block)
		}
	}
}

func TestNamedTestsExist(t *testing.T) {
	var declared []string
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case strings.HasSuffix(path, "_test.go"):
			declared = append(declared, captures(testFunc, read(t, path))...)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for path, text := range pages(t) {
		for _, name := range captures(testName, text) {
			prefix, open := strings.CutSuffix(name, "...")
			open = open || strings.Contains(text, "-run "+name) // -run takes a pattern
			matches := func(test string) bool { return test == name || open && strings.HasPrefix(test, prefix) }
			if !slices.ContainsFunc(declared, matches) {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
	}
}
