package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// Confirm asks a question if stdin and stdout are both a terminal. Otherwise the answer is yes, so that scripts keep working.
func (a *App) Confirm(ctx context.Context, question string) (bool, error) {
	if _, isTerminal := terminalWidth(a.Stdout.w); !isTerminal || !term.IsTerminal(int(os.Stdin.Fd())) {
		return true, nil
	}
	tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0) // stderr may go to a file
	if err != nil {
		return false, fmt.Errorf("cannot ask on the terminal: %w", err)
	}
	defer tty.Close()
	fmt.Fprintf(newInterruptibleFile(ctx, tty), "%s [y/N] ", question)
	answer, err := Await(ctx, func() (string, error) { return readLine(os.Stdin) })
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", err
}
