package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
)

const (
	demoSubnet    = "demo"
	fatTreePrefix = "fattree:"
)

// StartSim brings up the subnet that --sim describes.
func (a *App) StartSim(ctx context.Context, names fabric.NameMap, withSM bool) (f *sim.Fabric, err error) {
	subnet := a.Options.Sim
	topology, saved, err := loadSubnet(subnet, a.FileWarnings())
	if err != nil {
		return nil, err
	}
	topology.Names = names
	a.noteUnreachable(topology)
	switch config := a.Options.agents.simConfig(); {
	case saved != nil:
		saved.SetNames(names)
		return a.restoreSim(ctx, saved, config, withSM)
	case withSM:
		f, err = sim.Start(ctx, topology, config)
	default:
		f, err = sim.New(topology, config)
	}
	if err != nil || subnet != demoSubnet {
		return f, err
	}
	if err := f.PlantDemoCounters(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (a *App) restoreSim(ctx context.Context, saved *snapshot.Snapshot, config sim.Config, withSM bool) (*sim.Fabric, error) {
	if len(saved.Gaps) > 0 {
		a.Notef("%s is incomplete (gaps: %d), so what it lacks is simulated as at power-on", a.Options.Sim, len(saved.Gaps))
	}
	if !withSM {
		return sim.NewFromSnapshot(saved, config)
	}
	if !saved.Parts.Has(snapshot.Forwarding) {
		a.Notef("%s lacks the routes, so a simulated subnet manager brings the subnet up anew", a.Options.Sim)
	}
	return sim.StartFromSnapshot(ctx, saved, config)
}

// loadSubnet also returns a snapshot, if the subnet is one that was read from a fabric.
func loadSubnet(subnet string, warnings fabric.ReadOption) (*fabric.Topology, *snapshot.Snapshot, error) {
	if subnet == demoSubnet {
		return sim.Demo(), nil, nil
	}
	if shape, ok := strings.CutPrefix(subnet, fatTreePrefix); ok {
		topology, err := fatTree(shape)
		return topology, nil, err
	}
	saved, err := fabric.Load(subnet, warnings)
	if _, opened := errors.AsType[*fabric.ParseError](err); !opened && errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; --sim takes demo, fattree:RADIX,PODS or a topology file or snapshot", err)
	}
	if err != nil {
		return nil, nil, err
	}
	topology, err := fabric.FromSnapshot(saved)
	if saved.Source == snapshot.FromFile {
		return topology, nil, err
	}
	return topology, saved, err
}

func fatTree(shape string) (*fabric.Topology, error) {
	radixText, podsText, _ := strings.Cut(shape, ",")
	radix, radixErr := strconv.Atoi(strings.TrimSpace(radixText))
	pods, podsErr := strconv.Atoi(strings.TrimSpace(podsText))
	if radixErr != nil || podsErr != nil {
		return nil, Usagef("--sim %s%s: want fattree:RADIX,PODS, such as fattree:8,4", fatTreePrefix, shape)
	}
	topology, err := fabric.FatTree(radix, pods)
	if err != nil {
		return nil, Usagef("--sim %s%s: %w", fatTreePrefix, shape, err)
	}
	return topology, nil
}

// completeSim offers the built-in subnets, and lets the shell offer files.
func completeSim(_ *cobra.Command, _ []string, word string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, subnet := range []string{demoSubnet, fatTreePrefix + "8,4"} {
		if strings.HasPrefix(subnet, word) {
			offers = append(offers, subnet)
		}
	}
	return offers, cobra.ShellCompDirectiveDefault
}
