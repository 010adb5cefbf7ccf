package web

import (
	"embed"
	"io/fs"
	"path"
	"sync"
)

//go:embed static
var embedded embed.FS

// contentTypes has the kinds of file that make the page. The system's own table may call a script plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
}

// staticFiles returns the page's files by name.
var staticFiles = sync.OnceValue(func() map[string]string {
	files := map[string]string{}
	entries, _ := fs.ReadDir(embedded, "static") // what is embedded cannot fail
	for _, entry := range entries {
		if name := entry.Name(); contentTypes[path.Ext(name)] != "" {
			text, _ := embedded.ReadFile("static/" + name)
			files[name] = string(text)
		}
	}
	return files
})

// staticAnswers returns the same files by the path at which they are served.
var staticAnswers = sync.OnceValue(func() map[string]*answer {
	answers := map[string]*answer{}
	for name, text := range staticFiles() {
		answers[name] = pack(contentTypes[path.Ext(name)], []byte(text))
	}
	answers[""] = answers["index.html"]
	return answers
})
