package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/verbs/endpoint"
)

// A host with two ports loses its active link in mid-stream, and carries on over the other.
func Example() {
	ctx := context.Background()
	subnet := newCluster(ctx) // simulated: see rig_test.go for how its ports are opened
	defer func() { check(subnet.Close()) }()

	listener := must(endpoint.Listen(service, subnet.server.ports...))
	defer listener.Close()
	config := endpoint.Config{CheckInterval: 10 * time.Millisecond}
	server, client := must(endpoint.New(config)), must(endpoint.New(config))
	defer server.Close()
	defer client.Close()

	received := make(chan []string)
	go func() {
		check(server.Accept(ctx, listener))
		var words []string
		for {
			message, err := server.Receive(ctx)
			if err != nil {
				received <- words
				return
			}
			words = append(words, string(message))
		}
	}()

	check(client.Dial(ctx, endpoint.Target{Service: service, From: subnet.client.ports, To: subnet.server.gids}))
	// deliver sends again whatever is flushed.
	deliver := func(messages ...[]byte) {
		for {
			var err error
			if len(messages) == 0 {
				if err = client.Drain(ctx); err == nil {
					return
				}
			} else if err = client.Send(ctx, messages[0]); err == nil {
				messages = messages[1:]
			}
			if flushed, ok := errors.AsType[*endpoint.FlushedError](err); ok {
				messages = append(flushed.Messages, messages...)
			} else {
				check(err)
			}
		}
	}
	deliver([]byte("one"), []byte("two"))
	fmt.Println("on port", client.Status().Port.Number)

	check(subnet.LinkDown("client", 1))
	deliver([]byte("three"), []byte("four"))
	fmt.Println("on port", client.Status().Port.Number)

	check(client.Disconnect(ctx))
	fmt.Println("received", <-received, "with", server.Status().Failovers, "failover")
	// Output:
	// on port 1
	// on port 2
	// received [one two three four] with 1 failover
}
