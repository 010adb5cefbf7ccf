package ctools_test

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/ctools"
)

func ExampleCommands() {
	root := &cobra.Command{Use: "madtool", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(ctools.Commands()...)
	root.SetArgs([]string{"ibhosts", "-C", "mlx5_0"})
	fmt.Println(root.Execute())
	// Output:
	// for the job of ibhosts, run
	//   madtool sa nodes -w node_type=ca
	// Asks the SA.
}
