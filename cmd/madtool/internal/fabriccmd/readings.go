package fabriccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
)

// This file has what the commands that show the vendor's registers share.

// readRegisters reads the registers of the named nodes and their neighbours, or of all.
func readRegisters(ctx context.Context, a *cli.App, names []string, config collect.Config) (*snapshot.Snapshot, []hosts.Match, error) {
	if err := refuseEmptyNames(names); err != nil {
		return nil, nil, err
	}
	config.Parts, config.Around, config.CablesOnly = snapshot.Registers, names, true
	s, err := a.Snapshot(ctx, config)
	if cli.IsBadHostlist(err) {
		err = cli.WithStatus(cli.ExitUsage, err)
	}
	if err != nil {
		return nil, nil, err
	}
	matches, err := resolveNames(a, s, names)
	return s, matches, err
}

// readingStatus says whether all the readings that gave errs were read, and whether the first is supported.
func readingStatus(errs ...error) string {
	switch {
	case slices.ContainsFunc(errs, isUnread):
		return statusNotRead
	case errs[0] != nil:
		return "not supported"
	}
	return "ok"
}

const statusNotRead = "not read"

func isUnread(err error) bool { return err != nil && !errors.Is(err, registers.ErrUnsupported) }

// printReadings prints rows that have a status, and sets the exit status if any was not read or may be missing.
func printReadings[R interface{ status() string }](a *cli.App, s *snapshot.Snapshot, layout output.Layout[R], rows []R, kind string) error {
	if _, err := cli.PrintRows(a, layout, output.Slice(rows)); err != nil {
		return err
	}
	var gaps []snapshot.Gap
	for _, gap := range s.Gaps {
		if gap.Missing == snapshot.ItemRegister {
			gaps = append(gaps, gap)
		}
	}
	unread := 0
	for _, row := range rows {
		if row.status() == statusNotRead {
			unread++
		}
	}
	switch hidden := noteCablingGaps(a, s); {
	case unread > 0:
		for _, line := range gapSummary(gaps) {
			a.Notef("%s", line)
		}
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("the registers of %d of %d %s were not read", unread, len(rows), kind))
	case hidden > 0:
		return cli.WithStatus(cli.ExitPartial, fmt.Errorf("part of the fabric did not answer, so %s may be missing", kind))
	}
	return nil
}

// measured returns a column of a number that a row may lack, in a format and precision of [strconv.AppendFloat].
func measured[R any, N ~float64 | ~int](name string, format byte, precision int, value func(R) (N, bool)) output.Column[R] {
	return output.Column[R]{Name: name, Kind: output.KindLiteral, Append: func(dst []byte, row R) []byte {
		if n, ok := value(row); ok {
			return strconv.AppendFloat(dst, float64(n), format, precision, 64)
		}
		return dst
	}}
}

// measuredList returns a column with a number for each lane or fan.
func measuredList[R any, N ~float64 | ~int](name string, values func(R) []N) output.Column[R] {
	return output.Column[R]{Name: name, Kind: output.KindLiteralList, Append: func(dst []byte, row R) []byte {
		for i, n := range values(row) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = strconv.AppendFloat(dst, float64(n), 'f', -1, 64)
		}
		return dst
	}}
}
