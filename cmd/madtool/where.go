package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A filter is the --where conditions on one type of record. The SA gets them as
// a query, but may ignore any of them, so its answers are checked again.
type filter struct {
	query  sa.RawQuery
	schema []wire.Field
	terms  []wire.Field // those that have a condition, whose values are in query.Record
}

func parseFilter(record wire.Attribute, conditions []string) (*filter, error) {
	f := &filter{
		query:  sa.RawQuery{Attr: record.AttrID(), Record: make([]byte, record.Size())},
		schema: record.Fields(),
	}
	values := make(map[string]string)
	for _, condition := range conditions {
		name, value, ok := strings.Cut(condition, "=")
		if !ok {
			return nil, usagef("--where %q: want FIELD=VALUE", condition)
		}
		field, ok := findField(f.schema, name)
		if !ok {
			return nil, usagef("--where: no field %q; the fields are %s", name, strings.Join(fieldNames(f.schema), ", "))
		}
		if _, repeated := values[field.Name]; repeated {
			return nil, usagef("--where: %s is given twice, but a query holds one value for each field", field.Name)
		}
		values[field.Name] = value
	}
	// A selector lies just before its value, whose default of "exactly" it must overwrite.
	for _, field := range slices.Backward(f.schema) {
		if value, ok := values[field.Name]; ok {
			if err := f.set(field.Name, value); err != nil {
				return nil, usagef("--where %w", err)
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

// has reports whether any of the named fields has a condition.
func (f *filter) has(names ...string) bool {
	return slices.ContainsFunc(f.terms, func(t wire.Field) bool { return slices.Contains(names, t.Name) })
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

// findField ignores letter case, and takes a hyphen for an underscore.
func findField(schema []wire.Field, name string) (wire.Field, bool) {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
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

func completeWhere(schema []wire.Field) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, word string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, name := range fieldNames(schema) {
			if strings.HasPrefix(name, word) {
				offers = append(offers, name+"=")
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}
