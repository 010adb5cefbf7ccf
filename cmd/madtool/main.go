// Madtool queries an InfiniBand subnet, through a local port or a simulator.
//
// Run "madtool --help", or see docs/command-line.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/sacmd"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	// Dying of a closed pipe would skip the clean-up, and so keep a slot in ibsim.
	signal.Ignore(syscall.SIGPIPE)

	cli.WidenPipe(os.Stdout)

	os.Exit(int(cli.RunProcess(ctx, os.Stdout, os.Stderr, rootCommand, sacmd.Arguments(os.Args))))
}
