package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// askSecret reads a line from the terminal without echo or, like getpass, from stdin if there is no terminal.
func askSecret(ctx context.Context, stderr io.Writer, prompt string) (string, error) {
	read := func() (string, error) { return readLine(os.Stdin) }
	if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
		defer tty.Close()
		fd := int(tty.Fd())
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer term.Restore(fd, state) //nolint:errcheck // it matters only after Ctrl-C, and has no remedy
		stderr = tty
		read = func() (string, error) {
			line, err := term.ReadPassword(fd)
			return string(line), err
		}
	}
	fmt.Fprint(stderr, prompt)
	defer fmt.Fprintln(stderr)

	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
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
