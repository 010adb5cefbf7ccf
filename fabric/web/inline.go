package web

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
)

var (
	charsetTag    = regexp.MustCompile(`<meta charset="utf-8">`)
	stylesheetTag = regexp.MustCompile(`<link rel="stylesheet" href="([\w.-]+)">`)
	moduleTag     = regexp.MustCompile(`<script type="module" src="([\w.-]+)"></script>`)
	// A module in a data: URL has no directory, so its imports must be bare names, which the import map knows.
	relativeImport = regexp.MustCompile(`((?:from|import) *\(?")\./([\w.-]+\.js")`)
)

// inline returns index.html with its stylesheets and modules within it, and with answers, plain and packed, for api.js to find.
// Its policy lets only these very scripts and styles run, and lets the page fetch nothing.
func inline(answers map[string]json.RawMessage, packed []byte) (string, error) {
	files := staticFiles()
	imports := map[string]string{}
	for name, text := range files {
		if path.Ext(name) == ".js" {
			imports[name] = "data:text/javascript;base64," + base64.StdEncoding.EncodeToString([]byte(relativeImport.ReplaceAllString(text, "$1$2")))
		}
	}
	importMap, err := json.Marshal(map[string]map[string]string{"imports": imports})
	if err != nil {
		return "", err
	}
	// Marshal escapes <, > and &, so no text from the fabric can end the element.
	data, err := json.Marshal(answers)
	if err != nil {
		return "", err
	}

	var styles []string
	page := stylesheetTag.ReplaceAllStringFunc(files["index.html"], func(tag string) string {
		style := files[stylesheetTag.FindStringSubmatch(tag)[1]]
		styles = append(styles, hashSource(style))
		return "<style>" + style + "</style>"
	})
	// 'strict-dynamic' trusts a module, and all that it imports, only if a trusted script added it.
	start := fmt.Sprintf(`addEventListener("DOMContentLoaded", () => document.head.append(Object.assign(document.createElement("script"), { type: "module", textContent: 'import %q' })))`,
		moduleTag.FindStringSubmatch(page)[1])
	policy := fmt.Sprintf("%s; style-src %s; script-src %s %s 'strict-dynamic'", basePolicy, strings.Join(styles, " "), hashSource(string(importMap)), hashSource(start))
	page = charsetTag.ReplaceAllString(page, "$0\n"+`<meta http-equiv="Content-Security-Policy" content="`+policy+`">`)
	return moduleTag.ReplaceAllLiteralString(page, fmt.Sprintf(`<script type="importmap">%s</script>
<script>%s</script>
<script type="application/json" id="answers">%s</script>
<script type="application/gzip" id="packed-answers">%s</script>`, importMap, start, data, base64.StdEncoding.EncodeToString(packed))), nil
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
