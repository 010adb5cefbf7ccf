package sacmd

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A filter is the --where conditions on one type of record. The SA gets them as
// a query, but may ignore any of them, so its answers are checked again.
type filter struct {
	query  sa.RawQuery
	schema []wire.Field
	terms  []wire.Field // those that have a condition, whose values are in query.Record
	// columns holds the conditions on columns that madtool adds, of which the SA knows nothing.
	columns map[string]string
}

func newFilter(record wire.Attribute) *filter {
	return &filter{
		query:   sa.RawQuery{Attr: record.AttrID(), Record: make([]byte, record.Size())},
		schema:  record.Fields(),
		columns: make(map[string]string),
	}
}

// parseFilter reads conditions on the fields of record and on the added columns.
func parseFilter(record wire.Attribute, added, conditions []string) (*filter, error) {
	f := newFilter(record)
	known := append(fieldNames(f.schema), added...)
	values := make(map[string]string)
	for _, condition := range conditions {
		name, value, ok := strings.Cut(condition, "=")
		if !ok {
			return nil, cli.Usagef("--where %q: want FIELD=VALUE", condition)
		}
		key := fieldKey(name)
		if !slices.Contains(known, key) {
			return nil, cli.Usagef("--where: no field %q; the fields are %s", name, strings.Join(known, ", "))
		}
		if _, repeated := values[key]; repeated {
			return nil, cli.Usagef("--where: %s is given twice, but a query holds one value for each field", key)
		}
		if values[key] = value; slices.Contains(added, key) {
			f.columns[key] = value
		}
	}
	// A selector lies just before its value, whose default of "exactly" it must overwrite.
	for _, field := range slices.Backward(f.schema) {
		if value, ok := values[field.Name]; ok {
			if err := f.set(field.Name, value); err != nil {
				return nil, cli.Usagef("--where %w", err)
			}
		}
	}
	return f, nil
}

// set adds or replaces the condition on a field.
func (f *filter) set(name, value string) error {
	field, ok := findField(f.schema, name)
	if !ok {
		return fmt.Errorf("no field %q", name)
	}
	mask, err := field.Constrain(f.query.Record, value)
	if err != nil {
		return err
	}
	f.query.Mask |= mask
	if !f.has(name) {
		f.terms = append(f.terms, field)
	}
	return nil
}

// has reports whether any of the named fields or columns has a condition.
func (f *filter) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, isColumn := f.columns[name]
		return isColumn || slices.ContainsFunc(f.terms, func(t wire.Field) bool { return t.Name == name })
	})
}

// leaveToSA stops checking a field that steers the SA and need not come back in its answers.
func (f *filter) leaveToSA(name string) {
	f.terms = slices.DeleteFunc(f.terms, func(t wire.Field) bool { return t.Name == name })
}

func (f *filter) matches(record []byte) bool {
	for i := range f.terms {
		if f.terms[i].Compare(record, f.query.Record) != 0 {
			return false
		}
	}
	return true
}

// columnTest compares a column with value: as a number if it is one, and
// otherwise as text in any letter case. A list also matches by any one element.
func columnTest(column output.Column[[]byte], value string) func(row []byte) bool {
	number, err := strconv.ParseUint(strings.TrimSpace(value), 0, 64)
	numeric := err == nil && !strings.HasSuffix(column.Name, "name") // a node named 010 is not one named 8
	equal := func(text []byte) bool {
		if numeric {
			n, err := strconv.ParseUint(string(text), 0, 64)
			return err == nil && n == number
		}
		return strings.EqualFold(string(text), value)
	}
	var text []byte
	return func(row []byte) bool {
		text = column.Append(text[:0], row)
		isList := column.Kind == output.KindTextList || column.Kind == output.KindLiteralList
		return equal(text) || isList && slices.ContainsFunc(bytes.Split(text, []byte(",")), equal)
	}
}

// fieldKey ignores letter case, and takes a hyphen for an underscore.
func fieldKey(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func findField(schema []wire.Field, name string) (wire.Field, bool) {
	name = fieldKey(name)
	i := slices.IndexFunc(schema, func(f wire.Field) bool { return f.Name == name })
	if i < 0 {
		return wire.Field{}, false
	}
	return schema[i], true
}

func fieldNames(schema []wire.Field) []string {
	names := make([]string, len(schema))
	for i, f := range schema {
		names[i] = f.Name
	}
	return names
}

func completeWhere(names []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, word string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, name := range names {
			if strings.HasPrefix(name, word) {
				offers = append(offers, name+"=")
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}
