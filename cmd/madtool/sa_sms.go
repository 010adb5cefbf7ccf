package main

import (
	"github.com/spf13/cobra"

	"github.com/madstack/madstack/mad/wire"
)

func (a *app) saSMsCommand() *cobra.Command {
	return a.saTableCommand(&cobra.Command{
		Use:   "sms",
		Short: "List the subnet managers (SMInfoRecord)",
		Example: `  madtool --sim demo sa sms
  madtool --sim demo sa sms --where state=master`,
	}, saTable{
		record: new(wire.SMInfoRecord),
		names:  lidName,
		brief:  []string{"lid", "name", "guid", "state", "priority", "activity_count"},
	})
}
