package fabriccmd

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
)

// Snapshot returns the command snapshot.
func Snapshot(a *cli.App) *cobra.Command {
	config := collect.Config{Parts: snapshot.Managers | snapshot.Counters | snapshot.Forwarding | snapshot.PKeys | snapshot.Registers}
	var details bool
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save everything that can be read of the fabric",
		Long: `Save every port, its counters and P_Keys, the forwarding tables, the subnet managers
and NVIDIA's registers to FILE, or to stdout if FILE is -. The file holds no M_Key
or SM_Key. --from, --sim, diff and check --against read it.

What does not answer is recorded in the file and summed up on stderr, and the exit
status is 3. If the reading fails or finds no cable, FILE stays as it was.
See docs/snapshots.md.`,
		Example: `  madtool snapshot monday.snap
  madtool snapshot --interval 10s busy.snap
  ssh admin01 madtool snapshot - > monday.snap`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if config.Interval < 0 {
				return cli.Usagef("--interval is %v, want a positive time such as 10s", config.Interval)
			}
			if err := checkDestination(path); err != nil {
				return err
			}
			if details {
				config.Parts |= snapshot.Details
			}
			s, err := a.Snapshot(cmd.Context(), config)
			if err != nil {
				return fmt.Errorf("nothing was saved: %w", err)
			}
			return saveSnapshot(a, path, s, config.Parts)
		},
	}
	cmd.Flags().DurationVar(&config.Interval, "interval", 0, "read the counters twice, this `TIME` apart, so that the file has their rates")
	cmd.Flags().BoolVar(&details, "details", false, detailsHelp)
	cli.CompleteFlag(cmd, "interval", cobra.NoFileCompletions)
	return cmd
}

// checkDestination catches a mistyped path before the fabric is read.
func checkDestination(path string) error {
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		return cli.Usagef("%q is not the name of a file", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	return nil
}

func saveSnapshot(a *cli.App, path string, s *snapshot.Snapshot, wanted snapshot.Parts) (err error) {
	cables := 0
	for range s.Links() {
		cables++
	}
	switch {
	case cables == 0 && len(s.Gaps) > 0:
		return fmt.Errorf("nothing was saved, as no cable could be read: %w", s.Gaps[0])
	case cables == 0:
		return fmt.Errorf("nothing was saved, as %v has no link", s.Nodes[0])
	case path == "-":
		err = snapshot.Write(a.Stdout, s)
	default:
		err = snapshot.WriteFile(path, s)
	}
	if err != nil {
		return err
	}
	lacks := gapSummary(s.Gaps)
	if unread := wanted &^ s.Parts; unread != 0 && a.Options.From == "" {
		lacks = append(lacks, "the "+cli.PartNames(unread)+" could not be read")
	}
	if len(lacks) == 0 {
		return nil
	}
	for _, lack := range lacks {
		a.Notef("%s", lack)
	}
	return cli.WithStatus(cli.ExitPartial, fmt.Errorf("saved %d nodes and %d cables, but the snapshot is incomplete", len(s.Nodes), cables))
}

// gapSummary has a line for each kind of gap, with the first of that kind.
func gapSummary(gaps []snapshot.Gap) (lines []string) {
	byItem := map[snapshot.Item][]snapshot.Gap{}
	for _, gap := range gaps {
		byItem[gap.Missing] = append(byItem[gap.Missing], gap)
	}
	for _, item := range slices.Sorted(maps.Keys(byItem)) {
		line := fmt.Sprintf("missing %s: %v", strings.ReplaceAll(string(item), "_", " "), byItem[item][0])
		if more := len(byItem[item]) - 1; more > 0 {
			line += fmt.Sprintf("; and %d more", more)
		}
		lines = append(lines, line)
	}
	return lines
}
