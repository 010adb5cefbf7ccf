//go:build manpages

package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// addManpagesCommand serves scripts/release. The build tag keeps a Markdown
// renderer, and its start-up time, out of the madtool that people run.
func addManpagesCommand(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:    "manpages DIRECTORY",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			root.DisableAutoGenTag = true
			escapeHelp(root)
			header := &doc.GenManHeader{Section: "1", Source: "madstack " + releaseVersion, Manual: "madstack manual"}
			return doc.GenManTree(root, header, args[0])
		},
	})
}

var markdownEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, ">", `\>`, "[", `\[`, "]", `\]`)

// escapeHelp keeps plain text whole, since cobra/doc reads it as Markdown.
func escapeHelp(cmd *cobra.Command) {
	cmd.Short, cmd.Long = markdownEscaper.Replace(cmd.Short), markdownEscaper.Replace(cmd.Long)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { f.Usage = markdownEscaper.Replace(f.Usage) })
	for _, sub := range cmd.Commands() {
		escapeHelp(sub)
	}
}
