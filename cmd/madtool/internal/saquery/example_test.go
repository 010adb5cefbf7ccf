package saquery_test

import (
	"fmt"
	"log"
	"os"

	"github.com/madstack/madstack/cmd/madtool/internal/saquery"
)

func ExampleParse() {
	console := saquery.Console{Stdout: os.Stdout, Warn: log.Printf}
	command, err := saquery.Parse([]string{"PIR", "5/1", "--time=250", "-Cmlx5_1"}, saquery.Settings{}, console)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(command.CA, command.Timeout)

	_, err = saquery.Parse([]string{"--sg"}, saquery.Settings{}, console)
	fmt.Println(saquery.ExitStatus(err), err)
	// Output:
	// mlx5_1 250ms
	// 2 "--sg" could be any of --sgid-to-dgid, --sgid
}
