package capturecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

// Decode returns the command decode.
func Decode(a *cli.App) *cobra.Command {
	var transactions, summary bool
	cmd := &cobra.Command{
		Use:   "decode FILE",
		Short: "List the MADs in a packet capture",
		Long: `List the MADs in a pcap or pcapng file, gzipped or not. FILE may be - for stdin.

It reads InfiniBand, ERF as ibdump writes it, and RoCE v1 and v2, also within
tunnels and mirrors. Other packets are counted and skipped. A file that is cut
off gives what it holds, and exit status 3.

--summary says who asks what of whom, the busiest first. A request has timed out
if it went unanswered for --timeout, or despite a retry. With --from, a snapshot
or a topology file names the sources.`,
		Example: `  madtool decode sniffer.pcap
  madtool decode --transactions sniffer.pcap
  madtool decode --summary sniffer.pcap
  tcpdump -U -w - udp port 4791 | madtool decode - -o jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case a.Options.Pcap != "":
				return cli.Usagef("--pcap records MADs, and decode sends none; give the capture to read as FILE")
			case a.Options.Faults != nil:
				return cli.Usagef("--faults describes a link, and decode uses none")
			}
			show := printMADs
			switch {
			case transactions:
				show = printTransactions
			case summary:
				names, err := lidNames(cmd.Context(), a)
				if err != nil {
					return err
				}
				show = func(a *cli.App, records iter.Seq2[capture.Record, error]) error {
					return printSummary(a, records, names)
				}
			}
			if args[0] == "-" {
				return decode(cmd.Context(), a, "stdin", cmd.InOrStdin(), show)
			}
			file, err := cli.Await(cmd.Context(), func() (*os.File, error) { return os.Open(args[0]) })
			if err != nil {
				return err
			}
			defer file.Close()
			return decode(cmd.Context(), a, args[0], file, show)
		},
	}
	cmd.Flags().BoolVar(&transactions, "transactions", false, "pair requests with their answers, then summarise them")
	cmd.Flags().BoolVar(&summary, "summary", false, "count requests, retries, timeouts and latency by source and attribute")
	cmd.MarkFlagsMutuallyExclusive("transactions", "summary")
	return cmd
}

func decode(ctx context.Context, a *cli.App, name string, file io.Reader, show func(*cli.App, iter.Seq2[capture.Record, error]) error) error {
	input := interruptible(ctx, file)
	defer input.Close()
	reader, err := capture.NewReader(input, capture.ReaderConfig{})
	if err != nil {
		return captureError(name, err)
	}
	err = show(a, func(yield func(capture.Record, error) bool) {
		for {
			record, err := reader.Next()
			if errors.Is(err, io.EOF) || !yield(record, captureError(name, err)) || err != nil {
				return
			}
		}
	})
	if skipped := reader.Skipped(); skipped > 0 && a.Stdout.Err() == nil {
		a.Notef("packets skipped, as they hold no MAD: %d", skipped)
	}
	return err
}

func captureError(name string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", name, err)
	if errors.Is(err, capture.ErrTruncated) {
		return cli.WithStatus(cli.ExitPartial, err)
	}
	return err
}

// interruptible lets ctx end a read of r, which nothing else can when r is an idle stdin.
func interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
