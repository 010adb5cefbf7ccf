package fabric

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/madstack/madstack/fabric/analysis"
)

// LoadPlan reads a cabling plan: a table as [analysis.ReadPlan] takes it, or else a topology
// file, to which the options apply. It reads the file once, so that may be a pipe.
func LoadPlan(path string, options ...ReadOption) (*analysis.Plan, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buffer := bufio.NewReaderSize(f, 256<<10)
	// A failed read fails again below, where the file is read in full.
	head, _ := buffer.Peek(buffer.Size())
	if _, err := analysis.ReadPlan(bytes.NewReader(head), path); !errors.Is(err, analysis.ErrNoPlanHeader) {
		return analysis.ReadPlan(bufferedFile{f, buffer}, path)
	}
	in := newReading(path, options)
	in.mayInclude = true
	t, err := readTopology(bufferedFile{f, buffer}, in)
	if errors.Is(err, ErrEmpty) {
		return nil, &ParseError{File: path, Err: fmt.Errorf("%w, and it is not a topology file", analysis.ErrNoPlanHeader)}
	}
	if err != nil {
		return nil, err
	}
	return analysis.PlanOf(t.Snapshot()), nil
}
