package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

func (a *app) saCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sa",
		Short: "Query the subnet administrator",
		Long:  "Query the subnet administrator (SA), the subnet manager's database.",
		Example: `  madtool --sim demo sa nodes
  madtool --sim demo sa ports --where state=Active -o json
  madtool --sim demo sa paths 1 2`,
		RunE: needSubcommand,
	}
	cmd.AddCommand(
		a.saNodesCommand(),
		a.saPortsCommand(),
		a.saLinksCommand(),
		a.saPathsCommand(),
		a.saSwitchesCommand(),
		a.saSMsCommand(),
		a.saInfoCommand(),
	)
	return cmd
}

// withSA is withTarget for a command that talks to the SA.
func (a *app) withSA(ctx context.Context, use func(*target, *sa.Client) error) error {
	return a.withTarget(ctx, func(t *target) error {
		client, err := sa.NewClient(ctx, t.service, sa.Config{SMKey: a.options.smKey})
		if err != nil {
			return err
		}
		return use(t, client)
	})
}

// An saTable describes a command that lists one type of record.
type saTable struct {
	record wire.Attribute
	// names adds, for each of these LID fields, a column with the name of its port.
	names []nameColumn
	// brief lists the columns of the table format.
	brief []string
	// prepare, if set, adapts the listing before its records are asked for.
	prepare func(ctx context.Context, l *listing) error
}

type nameColumn struct{ lidField, name string }

var lidName = []nameColumn{{"lid", "name"}}

// A listing is one run of an saTable's command.
type listing struct {
	*target
	client  *sa.Client
	args    []string
	filter  *filter
	layout  output.Layout[[]byte]
	matches func(record []byte) bool
	records iter.Seq2[[]byte, error] // unfiltered, and lent
	nodes   *directory               // nil until it is needed
}

// saTableCommand completes cmd, which holds the help.
func (a *app) saTableCommand(cmd *cobra.Command, table saTable) *cobra.Command {
	where := cmd.Flags().StringArrayP("where", "w", nil, "keep the records with `FIELD=VALUE`; may be repeated")
	completeFlag(cmd, "where", completeWhere(table.record.Fields()))
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	if cmd.Args == nil {
		cmd.Args = noArguments
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := parseFilter(table.record, *where)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		return a.withSA(ctx, func(t *target, client *sa.Client) error {
			l := &listing{target: t, client: client, args: args, filter: filter, matches: filter.matches}
			l.layout.Columns = output.Fields(table.record.Fields(), a.options.showKeys)
			if err := l.prepare(ctx, table); err != nil {
				return err
			}
			count, err := printRows(a, l.layout, l.matching(ctx))
			switch {
			case err != nil || count > 0:
			case len(*where)+len(args) > 0:
				a.notef("no records match")
			default:
				a.notef("the SA has no such records")
			}
			return err
		})
	}
	return cmd
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; %s selects records by --where FIELD=VALUE", args[0], cmd.CommandPath())
	}
	return nil
}

func (l *listing) prepare(ctx context.Context, table saTable) error {
	l.records = l.table(ctx)
	for _, column := range table.names {
		nodes, err := l.directory(ctx)
		if err != nil {
			return err
		}
		lid := l.field(column.lidField)
		l.addColumn(output.Text(column.name, func(record []byte) string { return nodes.name(mad.LID(lid.Uint(record))) }))
	}
	if table.prepare != nil {
		if err := table.prepare(ctx, l); err != nil {
			return err
		}
	}
	l.layout.Brief = l.layout.Pick(table.brief...)
	return l.useBaseLIDs(ctx)
}

// useBaseLIDs lets a condition name a port by any of its LIDs, although records hold only the first.
func (l *listing) useBaseLIDs(ctx context.Context) error {
	for _, term := range l.filter.terms {
		if !slices.Contains([]string{"lid", "from_lid", "to_lid"}, term.Name) {
			continue
		}
		nodes, err := l.directory(ctx)
		if err != nil {
			return err
		}
		base, err := nodes.baseLID(ctx, mad.LID(term.Uint(l.filter.query.Record)))
		if err != nil {
			return err
		}
		if err := l.filter.set(term.Name, strconv.Itoa(int(base))); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) directory(ctx context.Context) (_ *directory, err error) {
	if l.nodes == nil {
		l.nodes, err = loadDirectory(ctx, l.client, l.names)
	}
	return l.nodes, err
}

// field returns a field that the record is known to have.
func (l *listing) field(name string) wire.Field {
	field, ok := findField(l.filter.schema, name)
	if !ok {
		panic("madtool: no field " + name)
	}
	return field
}

func (l *listing) addColumn(c output.Column[[]byte]) { l.layout.Columns = append(l.layout.Columns, c) }

// table yields the SA's answer to the filter's query, as that is when the loop starts.
func (l *listing) table(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		rows := l.client.Rows(ctx, l.filter.query)
		defer rows.Close()
		for rows.Next() {
			if !yield(rows.Record(), nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func (l *listing) matching(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for record, err := range l.records {
			// A table that has arrived whole would otherwise go on printing after Ctrl-C.
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if l.matches(record) && !yield(record, nil) {
				return
			}
		}
	}
}
