// Package ctools answers the name of a C tool with madtool's command for its job.
package ctools

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// A Tool is one or more programs that share a job.
type Tool struct {
	Names string // with spaces between them
	// Commands do the job. Each follows the word madtool, and has capitals for what the user fills in.
	Commands []string
	// Note says how the commands differ from the programs or, if there are none, what the programs do.
	Note string
}

// Commands returns a hidden command for each program. It runs nothing, since the
// program's flags mean other things here, and it fails, so that a script notices.
func Commands() []*cobra.Command {
	var commands []*cobra.Command
	for _, tool := range Tools {
		for name := range strings.FieldsSeq(tool.Names) {
			answer := tool.answer(name)
			cmd := &cobra.Command{
				Use:                name,
				Aliases:            []string{name + ".pl", name + ".sh"}, // some systems keep a script's suffix
				Long:               answer,
				Hidden:             true,
				DisableFlagParsing: true,
				ValidArgsFunction:  cobra.NoFileCompletions,
				RunE:               func(*cobra.Command, []string) error { return cli.Usagef("%s", answer) },
			}
			cmd.SetHelpTemplate("{{.Long}}\n")
			commands = append(commands, cmd)
		}
	}
	return commands
}

func (t Tool) answer(name string) string {
	if len(t.Commands) == 0 {
		return fmt.Sprintf("no command does the job of %s:\n  %s", name, t.Note)
	}
	return fmt.Sprintf("for the job of %s, run\n  madtool %s\n%s", name, strings.Join(t.Commands, "\n  madtool "), t.Note)
}
