package scheduler

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Labels is the keys of Kubernetes labels, one for each level from the groups up.
// If it is empty, every level gets the key that topograph gives it.
type Labels []string

var labelKey = regexp.MustCompile(`^([a-z\d]([a-z\d.-]{0,251}[a-z\d])?/)?[[:alnum:]]([\w.-]{0,61}[[:alnum:]])?$`)

// Validate reports a key that is malformed or repeated.
func (keys Labels) Validate() error {
	for i, key := range keys {
		if !labelKey.MatchString(key) {
			return fmt.Errorf("%.80q is not a label's key, such as example.com/leaf", key)
		}
		if slices.Contains(keys[:i], key) {
			return fmt.Errorf("%q is given twice", key)
		}
	}
	return nil
}

type kubernetesNode struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name   string            `yaml:"name"`
		Labels map[string]string `yaml:"labels"`
	} `yaml:"metadata"`
}

// WriteKubernetes writes a Node for each host, with nothing but its labels.
// Keys beyond the top level repeat its value, since Kueue ignores a node that lacks a key.
func (t *Tree) WriteKubernetes(w io.Writer, keys Labels) error {
	if len(keys) == 0 {
		for i := range t.Levels {
			keys = append(keys, fmt.Sprint("fabric.topograph.run/tier-", i))
		}
	}
	for _, group := range t.Levels[0] {
		node := kubernetesNode{APIVersion: "v1", Kind: "Node"}
		node.Metadata.Labels = map[string]string{}
		d := group
		for _, key := range keys {
			node.Metadata.Labels[key] = d.Name
			d = cmp.Or(d.Parent, d)
		}
		for _, host := range group.Hosts {
			node.Metadata.Name = strings.ToLower(host) // as the kubelet registers it
			if err := writeYAML(w, node); err != nil {
				return err
			}
		}
	}
	return nil
}
