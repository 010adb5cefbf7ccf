package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/tenancy"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/sa"
)

// maxReachPairs bounds the pairs of ports, each of which costs the SA two queries for each partition.
const maxReachPairs = 4096

type reachOptions struct {
	partition mad.PKey
	byPort    bool
}

// Reach returns the command reach.
func Reach(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reach A B",
		Short: "Say whether two hosts can talk, and if not, why",
		Long: `Say whether two hosts can talk, and if not, the first reason: port_state, pkey,
route or path_record. Each port of A is tried with each of B, in both directions
and in every partition that they share. A and B may be hostlists.
A switch's port, such as leaf04/7, stands for the adapter on its cable.

  yes      all of that was examined, and works                    exit status 0
  likely   nothing in the file of --from stops them               0
  partly   some adapters or partitions work, and some do not      3
  no       nothing works                                          3
  unknown  something that decides it could not be read            1`,
		Example: `  madtool --sim demo reach gpu01 gpu06
  madtool --sim demo reach gpu01 gpu06 --ports
  madtool --sim demo reach mgmt01 'gpu[01-08]' --pkey 0x7fff`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("want A and B; 0 is the local port")
			}
			return refuseEmptyNames(args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var o reachOptions
	cmd.Flags().BoolVar(&o.byPort, "ports", false, "print a row for each pair of ports")
	cmd.Flags().Func("pkey", "examine only the partition of this `P_KEY`", func(text string) error {
		key, err := strconv.ParseUint(text, 0, 16)
		if o.partition = mad.PKey(key).Partition(); err != nil || o.partition == 0 {
			return errors.New("want a P_Key, such as 0x7fff")
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.WithTarget(cmd.Context(), func(t *cli.Target) error { return reach(cmd.Context(), a, t, args, o) })
	}
	return cmd
}

func reach(ctx context.Context, a *cli.App, t *cli.Target, names []string, o reachOptions) error {
	// The SA does not list a port that is not active or that is another tenant's, so names take a sweep.
	s, err := a.SnapshotOf(ctx, t, collect.Config{})
	if err != nil {
		return err
	}
	layout := hosts.Infer(s)
	var sides [2][]party
	for i, name := range names {
		matches, err := resolveNames(a, s, []string{name})
		if errors.Is(err, hosts.ErrNotFound) {
			return reachAbsent(a, s, names, err)
		} else if err != nil {
			return err
		}
		if sides[i], err = reachParties(layout, matches); err != nil {
			return err
		}
	}
	if pairs := len(portsOfParties(sides[0])) * len(portsOfParties(sides[1])); pairs > maxReachPairs {
		return cli.Usagef(`that is %d pairs of ports, and the limit is %d; "madtool partitions" and "madtool routes" take any number`, pairs, maxReachPairs)
	}
	noteCablingGaps(a, s)
	examiner := tenancy.Examiner{Snapshot: s, Partition: o.partition}
	if t.Saved == nil {
		a.NoteSimulated(snapshot.Forwarding)
		if examiner.Snapshot, err = readBetween(ctx, a, t, s, slices.Concat(sides[0], sides[1])); err != nil {
			return err
		}
		examiner.Paths = tenancy.NewPaths(ctx, t.Service, sa.Config{SMKey: a.Options.SMKey})
	}
	var rows, wholes []reachRow
	for _, from := range sides[0] {
		for _, to := range sides[1] {
			if from.ports[0] == to.ports[0] && len(sides[0])*len(sides[1]) > 1 {
				continue
			}
			whole, pairs := examiner.Examine(ctx, tenancy.Side{Ports: from.ports, Host: from.host}, tenancy.Side{Ports: to.ports, Host: to.host})
			wholes = append(wholes, reachRow{from.name(), to.name(), whole})
			for _, pair := range pairs {
				rows = append(rows, reachRow{endPortName(pair.A), endPortName(pair.B), pair.Verdict})
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !o.byPort {
		rows = wholes
	}
	_, err = cli.PrintRows(a, reachLayout(), output.Slice(rows))
	return errors.Join(err, reachStatus(wholes))
}

// reachAbsent answers for a name that is not on the fabric. That is a known failure only if the
// other side is the local port and has no link: otherwise a dead host looks like a typo.
func reachAbsent(a *cli.App, s *snapshot.Snapshot, names []string, notFound error) error {
	if s.Origin == nil || s.Origin.Node.IsSwitch() || s.Origin.HasLink() {
		return fmt.Errorf("%w\nthe host may be down, or have no link: name its switch port instead, or see \"madtool check\"", notFound)
	}
	if found, _ := hosts.NewResolver(s).Resolve(names...); len(found) == 0 {
		return fmt.Errorf("%w\nthe local port has no link, so no other host can be seen", notFound)
	}
	rows := []reachRow{{names[0], names[1], tenancy.Verdict{
		Answer: tenancy.No, Reason: tenancy.PortState, Detail: fmt.Sprintf("the local port, %q, has no link", endPortName(s.Origin)),
	}}}
	_, err := cli.PrintRows(a, reachLayout(), output.Slice(rows))
	return errors.Join(err, reachStatus(rows))
}

// reachParties takes a switch's port for the adapter on its cable, since the switch itself answers
// whatever that port's state. A port with no link stands for itself.
func reachParties(layout *hosts.Layout, matches []hosts.Match) ([]party, error) {
	var ends []hosts.Match
	var down []party
	for _, m := range matches {
		switch p := m.Port; {
		case p == nil || p == p.EndPort():
			ends = append(ends, m)
		case !p.HasLink():
			down = append(down, party{ports: []*snapshot.Port{p}})
		case p.Peer == nil:
			return nil, fmt.Errorf("%v has a link, and what is behind it is not known", p)
		case p.Peer.Node.IsSwitch():
			return nil, cli.Usagef("%v leads to a switch: name a host, a host's port, or a whole switch", p)
		default:
			ends = append(ends, hosts.Match{Node: p.Peer.Node, Port: p.Peer})
		}
	}
	return append(partiesOf(layout, ends), down...), nil
}

func portsOfParties(parties []party) (ports []*snapshot.Port) {
	for _, p := range parties {
		ports = append(ports, p.ports...)
	}
	return ports
}

// readBetween reads the routes and P_Keys between parties of s, and gives them the ports of the new snapshot.
// A port that has gone meanwhile stays as it was, with nothing more known of it.
func readBetween(ctx context.Context, a *cli.App, t *cli.Target, s *snapshot.Snapshot, parties []party) (*snapshot.Snapshot, error) {
	config := collect.Config{Parts: snapshot.PKeys}
	for _, p := range portsOfParties(parties) {
		p = p.EndPort()
		address := p.Path.String()
		if s.Source == snapshot.FromSA {
			address = p.GUID.String()
		}
		config.Around = append(config.Around, address)
	}
	between, err := a.SnapshotOf(ctx, t, config)
	if err != nil {
		return nil, err
	}
	byGUID := map[mad.GUID]*snapshot.Port{}
	for _, p := range between.Around {
		byGUID[p.GUID] = p
	}
	for _, party := range parties {
		for i, p := range party.ports {
			if twin := byGUID[p.GUID]; twin != nil && p == p.EndPort() {
				party.ports[i] = twin
			}
		}
	}
	return between, nil
}

func (p party) name() string {
	if p.host != nil {
		return p.host.Name
	}
	return endPortName(p.ports[0])
}

// endPortName gives the port's number only if its node has several.
func endPortName(p *snapshot.Port) string {
	switch {
	case p.Node.Name() == "":
		return p.GUID.String()
	case p.Number == 0 || p.Node.Info.NumPorts == 1:
		return p.Node.Name()
	}
	return fmt.Sprintf("%s/%d", p.Node.Name(), p.Number)
}

type reachRow struct {
	a, b string
	tenancy.Verdict
}

func reachStatus(rows []reachRow) error {
	if i := slices.IndexFunc(rows, reachRow.Fails); i >= 0 {
		how := "cannot talk"
		if rows[i].Answer == tenancy.Partly {
			how = "can talk only in part"
		}
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("%q and %q %s: %v", rows[i].a, rows[i].b, how, rows[i].Reason))
	}
	if i := slices.IndexFunc(rows, func(r reachRow) bool { return r.Answer == tenancy.Unknown }); i >= 0 {
		return fmt.Errorf("cannot tell whether %q and %q can talk: %s", rows[i].a, rows[i].b, rows[i].Detail)
	}
	return nil
}

func reachLayout() output.Layout[reachRow] {
	return output.Layout[reachRow]{Columns: []output.Column[reachRow]{
		output.Text("a", func(r reachRow) string { return r.a }),
		output.Text("b", func(r reachRow) string { return r.b }),
		output.Text("reach", func(r reachRow) string { return string(r.Answer) }),
		{Name: "pkeys", Kind: output.KindTextList, Append: func(dst []byte, r reachRow) []byte {
			for i, key := range r.PKeys {
				if i > 0 {
					dst = append(dst, ',')
				}
				dst = fmt.Appendf(dst, "%#04x", key)
			}
			return dst
		}},
		output.Text("reason", func(r reachRow) string { return r.Reason.String() }),
		output.Text("detail", func(r reachRow) string { return r.Detail }),
	}}
}
