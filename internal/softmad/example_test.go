package softmad_test

import (
	"context"
	"fmt"
	"time"

	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
)

// deadLink loses every packet.
type deadLink struct{}

func (deadLink) Transmit(packets []mad.Packet) (int, error) { return len(packets), nil }
func (deadLink) Port(context.Context) (mad.Port, error)     { return mad.Port{}, nil }
func (deadLink) SetSM(bool) error                           { return nil }

func Example() {
	file := softmad.NewDevice(deadLink{}).Open()
	defer file.Close()
	request := mad.Packet{Addr: mad.Addr{LID: 1, QP: 1}, Data: make([]byte, mad.Size), Timeout: time.Millisecond}
	mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Get, TID: 7}.Put(request.Data)
	fmt.Println(file.Send([]mad.Packet{request, request}))

	received := []mad.Packet{{Data: make([]byte, mad.Size)}}
	n, err := file.Recv(received)
	fmt.Println(n, err, received[0].TimedOut)
	// Output:
	// 1 TID is still outstanding
	// 1 <nil> true
}
