package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/madstack/madstack/fabric/sim"
)

const maxAgentQueue = 65536

// agentOptions make the nodes of --sim as slow as real ones.
type agentOptions struct {
	time  time.Duration
	queue int
}

func (o *agentOptions) register(root *cobra.Command) {
	f := root.PersistentFlags()
	f.DurationVar(&o.time, "agent-time", 0, "make each simulated node take this `TIME` for an SMP, one at a time")
	f.IntVar(&o.queue, "agent-queue", sim.DefaultAgentQueue, "make a busy simulated node drop the SMPs past `N` waiting")
	CompleteFlag(root, "agent-time", cobra.NoFileCompletions)
	CompleteFlag(root, "agent-queue", cobra.NoFileCompletions)
}

func (o *agentOptions) check(flags *pflag.FlagSet, embedded bool) error {
	switch {
	case !embedded && (flags.Changed("agent-time") || flags.Changed("agent-queue")):
		return errors.New("--agent-time and --agent-queue describe simulated nodes, so they need --sim")
	case o.time < 0:
		return fmt.Errorf("--agent-time is %v, want 0 or more", o.time)
	case o.queue < 0 || o.queue > maxAgentQueue:
		return fmt.Errorf("--agent-queue is %d, want 0 to %d", o.queue, maxAgentQueue)
	}
	return nil
}

func (o *agentOptions) simConfig() sim.Config {
	config := sim.Config{AgentTime: o.time, AgentQueue: o.queue}
	if o.queue == 0 {
		config.AgentQueue = -1
	}
	return config
}

// A simulation is a fabric that says, as it closes, how its slow agents fared.
type simulation struct {
	*sim.Fabric
	app *App
}

func (s simulation) Close() error {
	err := s.Fabric.Close()
	if stats := s.AgentStats(); s.app.Options.agents.time > 0 {
		s.app.Notef("the simulated nodes served %d SMPs and dropped %d; at most %d were outstanding at one node",
			stats.Served, stats.Dropped, stats.MaxOutstanding)
	}
	return err
}

// Closer returns what closes a fabric from [App.StartSim], and reports on its agents.
func (a *App) Closer(f *sim.Fabric) io.Closer { return simulation{f, a} }
