package rmpp_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/madstack/madstack/rmpp"
)

func Example() {
	table := make([]byte, 56+1000) // the SA's headers, then its records
	table[1] = 0x03

	var (
		sender   rmpp.Sender
		receiver rmpp.Receiver
		received bytes.Buffer
	)
	now, packet := time.Now(), make([]byte, 256)
	if err := sender.Start(table, rmpp.Config{}, now); err != nil {
		log.Fatal(err)
	}
	sender.Next(packet, now)
	receiver.Start(packet, &received, rmpp.Config{}, now)
	for receiver.Next(packet) {
		fmt.Println("ACK for segment", rmpp.ParseHeader(packet).Segment)
		sender.Handle(packet, now)
		for sender.Next(packet, now) {
			receiver.Handle(packet, now)
		}
	}
	fmt.Println(received.Len(), "bytes")
	// Output:
	// ACK for segment 1
	// ACK for segment 5
	// 1056 bytes
}
