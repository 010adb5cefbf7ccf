package madtest_test

import (
	"context"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

// As on Linux, a port refuses a Get that nobody there listens for.
func ExampleNetwork() {
	var network madtest.Network
	idle := network.Attach(1)
	defer idle.Close()
	service := mad.NewService(network.Attach(2), mad.Config{})
	defer service.Close()

	request := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Get, Attr: 1}.Put(request)
	_, err := service.Do(context.Background(), mad.Addr{LID: 1, QP: 1}, request, nil)
	fmt.Println(err)
	// Output: LID 1 answered SA attribute 0x0001 with status 0x000c (unsupported method and attribute)
}
