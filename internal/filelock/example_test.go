package filelock_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/madstack/madstack/internal/filelock"
)

func ExampleLock() {
	dir, _ := os.MkdirTemp("", "state")
	defer func() { _ = os.RemoveAll(dir) }()
	first, _ := filelock.Lock(filepath.Join(dir, "lock"))
	defer first.Close()
	_, err := filelock.Lock(filepath.Join(dir, "lock"))
	fmt.Println(errors.Is(err, filelock.ErrLocked))
	// Output: true
}
