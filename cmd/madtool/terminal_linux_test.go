package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// openTerminal returns a pseudo-terminal: the user's side, and the program's.
func openTerminal(t *testing.T) (user, terminal *os.File) {
	t.Helper()
	user = must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() { _ = user.Close() })
	if err := unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(int(user.Fd()), unix.TIOCGPTN)))
	terminal = must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() { _ = terminal.Close() })
	return user, terminal
}

func echoes(terminal *os.File) bool {
	return must(unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)).Lflag&unix.ECHO != 0
}

func TestASignalAtAPromptRestoresTheTerminal(t *testing.T) {
	together(t, map[string]os.Signal{"SIGINT": os.Interrupt, "SIGTERM": syscall.SIGTERM, "answered": nil}, func(t *testing.T, signal os.Signal) {
		keyboard, terminal := openTerminal(t)
		cmd := madtoolProcess(t, "--sim demo saquery --smkey x SMIR")
		cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		start(t, cmd)
		eventually(t, "it hides the input", func() bool { return !echoes(terminal) })
		if signal == nil {
			must(keyboard.WriteString("1\r"))
		} else {
			_ = cmd.Process.Signal(signal)
		}
		defer time.AfterFunc(hangLimit, func() { _ = cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); (err == nil) != (signal == nil) || !cmd.ProcessState.Exited() || !echoes(terminal) {
			t.Errorf("it ended with %v, and echo is %t", err, echoes(terminal))
		}
	})
}

func TestTopFitsItsWindowAndRestoresTheTerminal(t *testing.T) {
	const width, height, home, eraseBelow, leave = 60, 8, "\x1b[H", "\x1b[J", "\x1b[?1049l"
	together(t, map[string]string{"q": "q", "Ctrl-C": "\x03"}, func(t *testing.T, key string) {
		user, terminal := openTerminal(t)
		if err := unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height}); err != nil {
			t.Fatal(err)
		}
		cmd := madtoolProcess(t, "--sim demo top --interval 20ms")
		cmd.Env = append(cmd.Environ(), "TERM=xterm")
		cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		start(t, cmd)
		defer time.AfterFunc(hangLimit, func() { _ = cmd.Process.Kill() }).Stop()
		_ = terminal.Close() // so that reading ends with the process

		shown, frame := bufio.NewReader(user), ""
		for !strings.Contains(frame, "XMIT") || !strings.HasSuffix(frame, eraseBelow) {
			frame += must(shown.ReadString('J'))
		}
		frame = strings.TrimSuffix(frame[strings.LastIndex(frame, home)+len(home):], eraseBelow)
		lines := strings.Split(frame, "\x1b[K\r\n")
		if last := lines[len(lines)-1]; len(lines) != height || len(last) != width-1 || !strings.HasSuffix(last, ">") || echoes(user) {
			t.Errorf("echo is %t, and the screen has %q", echoes(user), lines)
		}

		must(user.WriteString(key))
		rest, _ := io.ReadAll(shown) // which ends in EIO
		if err := cmd.Wait(); err != nil || !strings.HasSuffix(string(rest), leave) || !echoes(user) {
			t.Errorf("it ended with %v after %q, and echo is %t", err, rest, echoes(user))
		}
	})
}
