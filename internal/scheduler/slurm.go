package scheduler

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/madstack/madstack/fabric/hosts"
)

// WriteSlurm writes topology.conf for the plugin topology/tree.
func (t *Tree) WriteSlurm(w io.Writer) error {
	b := bufio.NewWriter(w)
	for _, d := range slices.Concat(t.Levels...) {
		if d.Children == nil {
			fmt.Fprintf(b, "SwitchName=%s Nodes=%s\n", d.Name, hosts.Fold(d.Hosts))
		} else {
			fmt.Fprintf(b, "SwitchName=%s Switches=%s\n", d.Name, d.childList())
		}
	}
	return b.Flush()
}

// BlockSizes is Slurm's planning sizes, in hosts. If it is empty, the smallest group's size is written.
type BlockSizes []int

// Validate reports sizes that Slurm would refuse.
func (sizes BlockSizes) Validate() error {
	for i, size := range sizes {
		if size < 1 {
			return fmt.Errorf("a block cannot have %d hosts", size)
		}
		if i > 0 && (size <= sizes[i-1] || size%sizes[i-1] != 0 || bits.OnesCount(uint(size/sizes[i-1])) != 1) {
			return fmt.Errorf("%d is not %d times 2, 4, 8 or a higher power of two", size, sizes[i-1])
		}
	}
	return nil
}

// SmallestGroup returns the first of the groups with the fewest hosts.
func (t *Tree) SmallestGroup() *Domain {
	return slices.MinFunc(t.Levels[0], func(a, b *Domain) int { return len(a.Hosts) - len(b.Hosts) })
}

func (t *Tree) orSmallest(sizes BlockSizes) BlockSizes {
	if len(sizes) == 0 {
		return BlockSizes{len(t.SmallestGroup().Hosts)}
	}
	return sizes
}

// WriteSlurmBlocks writes topology.conf for the plugin topology/block, with a block for each group.
func (t *Tree) WriteSlurmBlocks(w io.Writer, sizes BlockSizes) error {
	b := bufio.NewWriter(w)
	for _, d := range t.Levels[0] {
		fmt.Fprintf(b, "BlockName=%s Nodes=%s\n", d.Name, hosts.Fold(d.Hosts))
	}
	var numbers []string
	for _, size := range t.orSmallest(sizes) {
		numbers = append(numbers, strconv.Itoa(size))
	}
	fmt.Fprintf(b, "BlockSizes=%s\n", strings.Join(numbers, ","))
	return b.Flush()
}

type yamlTopology struct {
	Topology       string `yaml:"topology"` // Slurm wants this key first
	ClusterDefault bool   `yaml:"cluster_default"`
	Tree           struct {
		Switches []yamlDomain `yaml:"switches"`
	} `yaml:"tree,omitempty"`
	Block struct {
		Sizes  BlockSizes   `yaml:"block_sizes"`
		Blocks []yamlDomain `yaml:"blocks"`
	} `yaml:"block,omitempty"`
}

type yamlDomain struct {
	Switch   string `yaml:"switch,omitempty"`
	Block    string `yaml:"block,omitempty"`
	Children string `yaml:"children,omitempty"`
	Nodes    string `yaml:"nodes,omitempty"`
}

// WriteSlurmYAML writes topology.yaml with two topologies: "tree", which is the default, and "blocks".
func (t *Tree) WriteSlurmYAML(w io.Writer, sizes BlockSizes) error {
	tree, blocks := yamlTopology{Topology: "tree", ClusterDefault: true}, yamlTopology{Topology: "blocks"}
	for _, d := range slices.Concat(t.Levels...) {
		tree.Tree.Switches = append(tree.Tree.Switches, yamlDomain{Switch: d.Name, Children: d.childList(), Nodes: hosts.Fold(d.Hosts)})
	}
	blocks.Block.Sizes = t.orSmallest(sizes)
	for _, d := range t.Levels[0] {
		blocks.Block.Blocks = append(blocks.Block.Blocks, yamlDomain{Block: d.Name, Nodes: hosts.Fold(d.Hosts)})
	}
	return writeYAML(w, []yamlTopology{tree, blocks})
}

// writeYAML writes one document, which others may follow.
func writeYAML(w io.Writer, document any) error {
	b := bufio.NewWriter(w)
	fmt.Fprintln(b, "---")
	encoder := yaml.NewEncoder(b)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(document), encoder.Close(), b.Flush())
}
