// Echo sends a line to itself over RDMA. Its argument is a local "host:port".
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/madstack/madstack/verbs/rdmanet"
)

func main() {
	address := os.Args[1]
	listener, err := rdmanet.Listen(address)
	check(err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		check(err)
		defer conn.Close()
		io.Copy(conn, conn)
	}()

	conn, err := rdmanet.Dial(context.Background(), address)
	check(err)
	defer conn.Close()
	fmt.Fprintln(conn, "hello over RDMA")
	line, err := bufio.NewReader(conn).ReadString('\n')
	check(err)
	fmt.Print(line)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
