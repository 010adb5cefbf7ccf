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
)

const (
	demoSubnet    = "demo"
	fatTreePrefix = "fattree:"
)

// StartSim brings up the subnet that --sim describes.
func (a *App) StartSim(ctx context.Context, names fabric.NameMap, withSM bool) (f *sim.Fabric, err error) {
	subnet := a.Options.Sim
	topology, err := loadTopology(subnet, a.FileWarnings())
	if err != nil {
		return nil, err
	}
	topology.Names = names
	a.noteUnreachable(topology)
	if withSM {
		f, err = sim.Start(ctx, topology, a.Options.agents.simConfig())
	} else {
		f, err = sim.New(topology, a.Options.agents.simConfig())
	}
	if err != nil || subnet != demoSubnet {
		return f, err
	}
	if err := f.PlantDemoCounters(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func loadTopology(subnet string, warnings fabric.ReadOption) (*fabric.Topology, error) {
	if subnet == demoSubnet {
		return sim.Demo(), nil
	}
	if shape, ok := strings.CutPrefix(subnet, fatTreePrefix); ok {
		return fatTree(shape)
	}
	topology, err := fabric.ReadFile(subnet, warnings)
	if _, opened := errors.AsType[*fabric.ParseError](err); !opened && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; --sim takes demo, fattree:RADIX,PODS or a topology file", err)
	}
	return topology, err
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
