package cli

import (
	"os"
	"runtime/debug"
)

// SpareMemory has the heap grow by a fifth between collections, where Go lets it double.
// It suits a server that keeps large snapshots, whose tables cost the collector nothing to scan.
func (a *App) SpareMemory() {
	if a.ownsProcess && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
	}
}
