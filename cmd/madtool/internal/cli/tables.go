package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lftdump"
)

// readTables gives s the forwarding tables of --tables, if that is set.
func (a *App) readTables(ctx context.Context, s *snapshot.Snapshot) error {
	path := a.Options.tables
	if path == "" {
		return nil
	}
	warnings, err := Await(ctx, func() ([]string, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return lftdump.Read(file, path, s)
	})
	if err != nil {
		return fmt.Errorf("--tables: %w", err)
	}
	for _, warning := range warnings {
		a.Notef("warning: %s", warning)
	}
	return nil
}
