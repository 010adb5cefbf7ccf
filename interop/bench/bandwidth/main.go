//go:build interop && ibverbs

// Bandwidth does with package verbs what ib_send_bw and ib_write_bw do, in the
// lab's guest. It starts a second copy of itself as the server.
//
//	bandwidth [-write] [-n MESSAGES] [-l LIST]
//
// It prints MiB/s, and how often both processes allocated during the second half.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/madstack/madstack/verbs"
)

// These are perftest's defaults.
const size, sendDepth, recvDepth = 64 << 10, 128, 512

var (
	write    = flag.Bool("write", false, "use RDMA writes in place of sends")
	messages = flag.Int("n", 1000, "how many messages to move")
	list     = flag.Int("l", 1, "how many messages to post in one call, which must divide -n and 128")
	server   = flag.Bool("server", false, "be the server, on standard input and output")
)

func main() {
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	if *server {
		serve(ctx)
	} else {
		measure(ctx)
	}
}

func measure(ctx context.Context) {
	child := exec.CommandContext(ctx, must(os.Executable()), append(os.Args[1:], "-server")...)
	child.Stderr = os.Stderr
	in, out := json.NewDecoder(must(child.StdoutPipe())), json.NewEncoder(must(child.StdinPipe()))
	check(child.Start())
	e := newEnd()
	copy(e.region.Bytes(), pattern())
	check(out.Encode(e.address()))
	var peer address
	check(in.Decode(&peer))
	e.connect(peer)
	transfer := verbs.Transfer{Op: verbs.OpSend, Region: e.region, Length: size}
	if *write {
		transfer.Op, transfer.Remote = verbs.OpWrite, peer.Buffer
	}
	transfers := slices.Repeat([]verbs.Transfer{transfer}, *list)
	post := func() { must(e.qp.Post(transfers...)) }

	start := time.Now()
	posted := min(sendDepth, *messages)
	for range posted / *list {
		post()
	}
	ours := e.complete(ctx, posted, *list, post)
	elapsed := time.Since(start)

	var theirs uint64
	check(out.Encode(true))
	check(in.Decode(&theirs))
	check(child.Wait())
	check(e.adapter.Close())
	fmt.Printf("%.2f %d\n", float64(*messages)*size/(1<<20)/elapsed.Seconds(), ours+theirs)
}

func serve(ctx context.Context) {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var peer address
	check(in.Decode(&peer))
	e := newEnd()
	e.connect(peer)
	post := func() { check(e.qp.PostRecv(0, e.region, 0, size)) }
	posted := min(recvDepth, *messages)
	for range posted {
		post()
	}
	check(out.Encode(e.address()))
	var allocated uint64
	if !*write {
		allocated = e.complete(ctx, posted, 1, post)
	}
	var finished bool
	check(in.Decode(&finished))
	if string(e.region.Bytes()) != string(pattern()) {
		log.Fatal("the server's buffer does not hold the message")
	}
	check(out.Encode(allocated))
	check(e.adapter.Close())
}

// complete waits for every message, and calls post whenever there is room for
// each more. It returns the number of allocations during the second half.
func (e *end) complete(ctx context.Context, posted, each int, post func()) uint64 {
	var half, last runtime.MemStats
	for n := range *messages {
		if n == *messages/2 {
			runtime.ReadMemStats(&half)
		}
		completion := must(e.cq.Wait(ctx))
		check(completion.Err())
		if completion.Length != size {
			log.Fatalf("a %v moved %d bytes", completion.Op, completion.Length)
		}
		if posted < *messages && (n+1)%each == 0 {
			post()
			posted += each
		}
	}
	runtime.ReadMemStats(&last)
	return last.Mallocs - half.Mallocs
}

func pattern() []byte {
	message := make([]byte, size)
	for i := range message {
		message[i] = byte(i % 251)
	}
	return message
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
