package opensm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
)

// ourEngines has our names for OpenSM's engines.
var ourEngines = map[string]string{"ftree": "fattree", "updn": "updown"}

// foreignEngines are those of OpenSM, and of NVIDIA's, that we lack.
var foreignEngines = strings.Fields(
	"dnup file lash dor torus-2QoS nue dfsssp sssp ar_updn ar_ftree ar_minhop ar_torus ar_dor dfp dfp2 kdor-hc chain pqft")

// chooseEngine reads a list of engines, which OpenSM tries in turn. Its last resort is minhop, and ours is auto.
func (r *optionReader) chooseEngine(s setting) (routing.Engine, error) {
	if s.isOff() {
		return nil, nil
	}
	var chain engineChain
	mayFallBack := true
	for _, name := range strings.FieldsFunc(s.value, func(c rune) bool { return strings.ContainsRune(", \t", c) }) {
		ours := name
		if renamed, ok := ourEngines[name]; ok {
			ours = renamed
		}
		switch engine, err := routing.Named(ours); {
		case err == nil:
			chain = append(chain, engine)
		case name == "no_fallback":
			mayFallBack = false
		case slices.Contains(foreignEngines, name):
			r.warnf(s.line, "routing_engine %s is not honoured: the next in the list routes, or else auto", name)
		default:
			return nil, malformed("routing_engine names an unknown engine: want ftree, updn, minhop or auto")
		}
	}
	switch {
	case mayFallBack:
		chain = append(chain, routing.Auto())
	case len(chain) == 0:
		return nil, fmt.Errorf("%w: routing_engine has no_fallback, and this manager has none of its engines; name ftree, updn, minhop or auto", ErrUnsafe)
	}
	return chain, nil
}

// An engineChain takes the tables of the first engine that accepts the topology.
type engineChain []routing.Engine

func (c engineChain) Route(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	return c.first(ctx, func(e routing.Engine) ([]*snapshot.Table, error) { return e.Route(ctx, s) })
}

// Mend implements [routing.Mender], as each engine that has a name does.
func (c engineChain) Mend(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	return c.first(ctx, func(e routing.Engine) ([]*snapshot.Table, error) { return e.(routing.Mender).Mend(ctx, s) })
}

func (c engineChain) first(ctx context.Context, try func(routing.Engine) ([]*snapshot.Table, error)) ([]*snapshot.Table, error) {
	var refusals error
	for _, engine := range c {
		tables, err := try(engine)
		if err == nil || ctx.Err() != nil {
			return tables, err
		}
		refusals = errors.Join(refusals, err)
	}
	return nil, refusals
}

func (c engineChain) String() string {
	names := make([]string, len(c))
	for i, engine := range c {
		names[i] = fmt.Sprint(engine)
	}
	return strings.Join(names, ",")
}
