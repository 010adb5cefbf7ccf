package sacmd

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// An saTable describes a command that lists one type of record.
type saTable struct {
	record wire.Attribute
	// names adds, for each of these LID or GID fields, a column with the name of its port.
	names []nameColumn
	// added names the columns that prepare adds.
	added []string
	// entries is set if the record is a block of a longer table.
	entries *entryList
	// brief lists the columns of the table format.
	brief []string
	// prepare, if set, adapts the listing before its records are asked for.
	prepare func(ctx context.Context, l *listing) error
}

// addedColumns names all the columns that are not fields of the record.
func (t saTable) addedColumns() []string {
	var names []string
	for _, column := range t.names {
		names = append(names, column.name)
	}
	if names = append(names, t.added...); t.entries != nil {
		names = append(names, t.entries.added...)
	}
	return names
}

type nameColumn struct{ addressField, name string }

var lidName = []nameColumn{{"lid", "name"}}

// A listing is one run of an saTable's command.
type listing struct {
	*cli.Target
	client   *sa.Client
	trusted  bool // the client has an SM_Key
	args     []string
	brief    []string
	whyEmpty string // a likely reason, should there be no rows
	progress *cli.Progress
	filter   *filter
	layout   output.Layout[[]byte]
	matches  func(record []byte) bool
	records  iter.Seq2[[]byte, error] // unfiltered, and lent
	finders  map[string]portFinder    // by name column
	nodes    *nodeTable               // nil until it is needed
}

// tableCommand completes cmd, which holds the help.
func tableCommand(a *cli.App, cmd *cobra.Command, table saTable) *cobra.Command {
	where := cmd.Flags().StringArrayP("where", "w", nil, "keep the records with `FIELD=VALUE`; may be repeated")
	cli.CompleteFlag(cmd, "where", completeWhere(append(fieldNames(table.record.Fields()), table.addedColumns()...)))
	var byEntry bool
	if table.entries != nil {
		cmd.Flags().BoolVar(&byEntry, "entries", false, "print a row for each entry in use, as the table format does, not for each block")
	}
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	if cmd.Args == nil {
		cmd.Args = noArguments
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := parseFilter(table.record, table.addedColumns(), *where)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		return withSA(ctx, a, func(t *cli.Target, client *sa.Client) error {
			l := &listing{
				Target: t, client: client, trusted: a.Options.SMKey != 0, args: args,
				filter: filter, matches: filter.matches, finders: map[string]portFinder{},
			}
			l.layout.Columns = output.Fields(t.KnownFields(table.record), a.Options.ShowKeys)
			if err := l.prepare(ctx, table); err != nil {
				return err
			}
			if table.entries != nil && (byEntry || a.Options.Format == output.Table || filter.has(table.entries.added...)) {
				l.splitInto(table.entries)
			}
			noteBasis(a, t, table.record.AttrID())
			return printListing(ctx, a, l, len(*where)+len(args) > 0)
		})
	}
	return cmd
}

func printListing(ctx context.Context, a *cli.App, l *listing, filtered bool) error {
	if a.Options.Format == output.Table {
		l.layout.Brief = l.layout.Pick(l.brief...)
	}
	columnsMatch, err := l.columnMatcher(ctx, a)
	if err != nil {
		return err
	}
	l.progress = a.StartProgress("records")
	defer l.progress.Stop()
	count, err := cli.PrintRows(a, l.layout, l.matching(ctx, columnsMatch))
	if err != nil || count > 0 {
		return err
	}
	note := "the SA has no such records"
	if filtered {
		note = "no records match"
	}
	if l.whyEmpty != "" {
		note += "; " + l.whyEmpty
	}
	a.Notef("%s", note)
	return nil
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; %s selects records by --where FIELD=VALUE", args[0], cmd.CommandPath())
	}
	return nil
}

func (l *listing) prepare(ctx context.Context, table saTable) error {
	l.records, l.brief = l.table(ctx), table.brief
	for _, column := range table.names {
		nodes, err := l.nodeTable(ctx)
		if err != nil {
			return err
		}
		l.addColumn(l.nameColumn(column.name, nodes.finder(l.field(column.addressField))))
	}
	if table.prepare != nil {
		if err := table.prepare(ctx, l); err != nil {
			return err
		}
	}
	return l.useBaseLIDs(ctx)
}

// useBaseLIDs lets a condition name a port by any of its LIDs, although records hold only the first.
func (l *listing) useBaseLIDs(ctx context.Context) error {
	for _, term := range l.filter.terms {
		if !slices.Contains([]string{"lid", "from_lid", "to_lid"}, term.Name) {
			continue
		}
		nodes, err := l.nodeTable(ctx)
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

func (l *listing) nodeTable(ctx context.Context) (_ *nodeTable, err error) {
	if l.nodes == nil {
		l.nodes, err = readNodeTable(ctx, l.client, l.Names)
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
		for count := 1; rows.Next(); count++ {
			if l.progress != nil {
				l.progress.Set(count, rows.Announced())
			}
			if !yield(rows.Record(), nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func (l *listing) matching(ctx context.Context, columnsMatch func(row []byte) bool) iter.Seq2[[]byte, error] {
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
			if l.matches(record) && columnsMatch(record) && !yield(record, nil) {
				return
			}
		}
	}
}
