// Madtool queries an InfiniBand subnet, through a local port or a simulator.
//
// Run "madtool --help", or see docs/command-line.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	// Dying of a closed pipe would skip the clean-up, and so keep a slot in ibsim.
	signal.Ignore(syscall.SIGPIPE)

	widenPipe(os.Stdout)

	os.Exit(int(runProcess(ctx, os.Stdout, os.Stderr, arguments(os.Args))))
}
