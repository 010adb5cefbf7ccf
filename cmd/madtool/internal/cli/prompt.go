package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// AskSecret reads a line from the terminal without echo or, like getpass, from stdin if there is no terminal.
func AskSecret(ctx context.Context, stderr io.Writer, prompt string) (string, error) {
	input := os.Stdin
	if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
		defer tty.Close()
		// term.ReadPassword would turn echo off in the read that a signal leaves behind, perhaps after it is restored.
		restore, err := hideInput(int(tty.Fd()))
		if err != nil {
			return "", err
		}
		defer restore()
		defer context.AfterFunc(ctx, restore)() // the last newline may stall
		input, stderr = tty, newInterruptibleFile(ctx, tty)
	}
	fmt.Fprint(stderr, prompt)
	defer fmt.Fprintln(stderr)
	return Await(ctx, func() (string, error) { return readLine(input) })
}

// hideInput has a terminal read lines without echo, until restore.
func hideInput(fd int) (restore func(), err error) {
	before, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	hidden := *before
	hidden.Lflag = hidden.Lflag&^unix.ECHO | unix.ICANON | unix.ISIG
	hidden.Iflag |= unix.ICRNL
	restore = sync.OnceFunc(func() { _ = unix.IoctlSetTermios(fd, setTermios, before) }) // a failure has no remedy
	return restore, unix.IoctlSetTermios(fd, setTermios, &hidden)
}

// readLine takes a byte at a time, so as to leave the next line for the next prompt.
func readLine(r io.Reader) (string, error) {
	const limit = 256
	var line []byte
	for b := make([]byte, 1); len(line) < limit; line = append(line, b[0]) {
		if _, err := io.ReadFull(r, b); errors.Is(err, io.EOF) || b[0] == '\n' {
			return string(line), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("the line is longer than %d bytes", limit)
}
