package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
)

// CheckFiles holds the flags that the commands which judge a fabric share.
type CheckFiles struct{ Against, Plan, Policy string }

// Register adds the flags that say what to expect of the fabric.
func (o *CheckFiles) Register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.Against, "against", "", "expect the cabling in this snapshot or topology `FILE`")
	flags.StringVar(&o.Plan, "plan", "", "expect the cabling that this CSV or topology `FILE` gives by name")
	flags.StringVar(&o.Policy, "policy", "", "take thresholds and accepted findings from this `FILE`")
}

// Read loads the files into config. Call it before the fabric is touched, so that a mistake in one costs no sweep.
func (o *CheckFiles) Read(cmd *cobra.Command, a *App, config *analysis.Config) (err error) {
	ctx := cmd.Context()
	if cmd.Flags().Changed("against") {
		if config.Against, err = a.LoadFabric(ctx, o.Against); err != nil {
			return fmt.Errorf("--against: %w", err)
		}
	}
	if cmd.Flags().Changed("plan") {
		if config.Plan, err = Await(ctx, func() (*analysis.Plan, error) { return fabric.LoadPlan(o.Plan, a.FileWarnings()) }); err != nil {
			return fmt.Errorf("--plan: %w", err)
		}
	}
	if cmd.Flags().Changed("policy") {
		if config.Policy, err = Await(ctx, func() (analysis.Policy, error) { return loadPolicy(o.Policy) }); err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
	}
	return nil
}

func loadPolicy(path string) (analysis.Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return analysis.Policy{}, err
	}
	defer file.Close()
	return analysis.ReadPolicy(file, path)
}

// LoadFabric reads a snapshot or a topology file. A pipe waits for its writer, so a signal must end the wait.
func (a *App) LoadFabric(ctx context.Context, path string) (*snapshot.Snapshot, error) {
	return Await(ctx, func() (*snapshot.Snapshot, error) { return fabric.Load(path, a.FileWarnings()) })
}
