package web_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/fabric/web"
	"github.com/madstack/madstack/mad"
)

// The page joins a server of your own, under a path of your choice.
func Example() {
	s := sim.Demo().Snapshot() // or snapshot.ReadFile, or collect.Fabric
	page := web.NewHandler("fabric.example.com")
	page.Show(s, analysis.Check(s, analysis.Config{}))

	mux := http.NewServeMux()
	mux.Handle("/fabric/", http.StripPrefix("/fabric", page))
	server := httptest.NewServer(mux) // or http.ListenAndServe
	defer server.Close()

	response, err := http.Get(server.URL + "/fabric/")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status, response.Header.Get("Content-Type"))
	// Output: 200 OK text/html; charset=utf-8
}

func ExampleHandler_Watch() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	subnet, err := sim.Start(ctx, sim.Demo(), sim.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer subnet.Close()
	port, err := subnet.Attach("mgmt01 mlx5_0") // or umad.Open
	if err != nil {
		log.Fatal(err)
	}
	service := mad.NewService(port, mad.Config{})
	defer service.Close()

	page := web.NewHandler()
	server := httptest.NewServer(page)
	defer server.Close()
	read := func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
		return collect.Fabric(ctx, service, collect.Config{Parts: parts})
	}
	err = page.Watch(ctx, read, web.WatchConfig{
		Check: analysis.Config{Routes: true, Cables: true},
		Ready: func() {
			fmt.Println("ready")
			stop()
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: ready
}

func ExampleWriteHTML() {
	s := sim.Demo().Snapshot()
	var file strings.Builder
	if err := web.WriteHTML(&file, s, analysis.Check(s, analysis.Config{})); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.15s\n", &file)
	// Output: <!doctype html>
}
