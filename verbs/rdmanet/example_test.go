package rdmanet_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/madstack/madstack/verbs/rdmanet"
)

func serveHTTP(handler http.Handler) error {
	listener, err := rdmanet.Listen(":7471")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}

var client = &http.Client{Transport: &http.Transport{
	DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		return rdmanet.Dial(ctx, address)
	},
}}

// An HTTP server on every adapter. It needs an adapter, and -tags ibverbs.
func ExampleListen() {
	log.Fatal(serveHTTP(http.FileServer(http.Dir("/srv"))))
}

// An HTTP client. It needs an adapter, and -tags ibverbs.
func ExampleDial() {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://192.0.2.1:7471/", nil)
	if err != nil {
		log.Fatal(err)
	}
	response, err := client.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(io.Copy(io.Discard, response.Body))
}
