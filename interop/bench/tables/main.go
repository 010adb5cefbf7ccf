//go:build interop && linux

// Tables reads the SA's table of PortInfoRecords through a kernel port, and prints how many it read.
// It lets the benchmark compare the two modes of RMPP, between which madtool offers no choice.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
	"github.com/madstack/madstack/umad"
)

func main() {
	var config umad.Config
	flag.StringVar(&config.Device, "C", "", "the adapter")
	flag.BoolVar(&config.KernelRMPP, "kernel", false, "leave RMPP to the kernel")
	times := flag.Int("n", 1, "how often to read the table")
	flag.Parse()
	records, err := read(context.Background(), config, *times)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(records)
}

func read(ctx context.Context, config umad.Config, times int) (records int, err error) {
	port, err := umad.Open(config)
	if err != nil {
		return 0, err
	}
	service := mad.NewService(port, mad.Config{})
	defer service.Close()
	client, err := sa.NewClient(ctx, service, sa.Config{})
	if err != nil {
		return 0, err
	}
	for range times {
		for _, err := range sa.Table[wire.PortInfoRecord](ctx, client) {
			if err != nil {
				return 0, err
			}
			records++
		}
	}
	return records, nil
}
