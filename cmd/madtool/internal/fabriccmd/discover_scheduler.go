package fabriccmd

import (
	"cmp"
	"maps"
	"slices"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/scheduler"
)

// writeForScheduler counts the adapters that were named, and those on the switches' ports that were.
func writeForScheduler(a *cli.App, s *snapshot.Snapshot, matches []hosts.Match, o *discoverOptions) error {
	chosen := map[*snapshot.Port]bool{}
	for _, m := range matches {
		for _, p := range m.Ports() {
			chosen[p] = true
		}
	}
	tree, err := scheduler.Build(s, func(p *snapshot.Port) bool { return chosen[p] || chosen[p.Peer] })
	noteLeftOut(a, tree)
	if err != nil {
		return err
	}
	if len(tree.Straddling) > 0 {
		a.Notef("hosts that also have cables outside their group: %d (%s); NODES such as '*:mlx5_0' choose the adapters that count",
			len(tree.Straddling), briefHostlist(tree.Straddling))
	}
	if small := tree.SmallestGroup(); len(o.blockSizes) > 0 && len(small.Hosts) < o.blockSizes[0] {
		a.Notef("%s has fewer hosts than the first block size, %d; that needs Slurm 25.05", small.Name, o.blockSizes[0])
	}
	switch o.format.file {
	case formatSlurmBlock:
		return tree.WriteSlurmBlocks(a.Stdout, o.blockSizes)
	case formatSlurmYAML:
		return tree.WriteSlurmYAML(a.Stdout, o.blockSizes)
	case formatKubernetes:
		return tree.WriteKubernetes(a.Stdout, o.labels)
	default:
		return tree.WriteSlurm(a.Stdout)
	}
}

func noteLeftOut(a *cli.App, tree *scheduler.Tree) {
	for _, reason := range slices.Sorted(maps.Keys(tree.LeftOut)) {
		adapters := tree.LeftOut[reason]
		if reason == scheduler.Aggregation || reason == scheduler.NotChosen {
			a.Notef("left out adapters that %s: %d", reason, len(adapters))
			continue
		}
		example := slices.MinFunc(adapters, func(a, b *snapshot.Node) int { return cmp.Compare(a.Info.NodeGUID, b.Info.NodeGUID) })
		a.Notef("left out adapters that %s: %d, such as %v", reason, len(adapters), example)
	}
}

func briefHostlist(names []string) string {
	const most = 10
	if len(names) > most {
		return hosts.Fold(names[:most]) + " and more"
	}
	return hosts.Fold(names)
}
