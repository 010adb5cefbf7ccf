package analysis

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad/wire"
)

const (
	maxPlanRows = 1_000_000
	// maxPlanLines leaves room for the longest plan, double spaced.
	maxPlanLines = 2*maxPlanRows + maxTitleLines
	// maxPlanPorts is the limit of a topology file. A row may stand for a node with as many ports as its number.
	maxPlanPorts = 2_000_000
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 50
	maxPortNumber = 254
)

var planLimits = textfile.Limits{File: 256 << 20, Line: 64 << 10}

// ErrNoPlanHeader reports a file that does not begin as a plan's CSV does.
var ErrNoPlanHeader = errors.New("no header with the columns switch, port, peer and peer_port")

// The columns of a plan. All before rateColumn are required.
const (
	switchColumn = iota
	portColumn
	peerColumn
	peerPortColumn
	rateColumn
	planColumns
)

var planColumnNames = [planColumns]string{"switch", "port", "peer", "peer_port", "rate"}

// ReadPlan reads a table with the columns switch, port, peer, peer_port and optionally rate, as a
// spreadsheet saves it: with commas, semicolons or tabs, in UTF-8 or UTF-16. Other columns are ignored.
// A row without a peer plans an empty port. A plan has at most 1,000,000 rows.
//
// An error begins with name, and with the line if one is at fault.
func ReadPlan(r io.Reader, name string) (*Plan, error) {
	text := textfile.NewReader(r, planLimits)
	reader := planReader{taken: map[planEnd]int{}, highest: map[string]uint8{}}
	line, err := reader.read(bufio.NewReader(&lineLimiter{r: text}))
	if textLine, textErr := text.Err(); textErr != nil {
		line, err = textLine, textErr
	}
	switch {
	case err == nil:
		return &Plan{rows: reader.rows}, nil
	case line == 0:
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return nil, fmt.Errorf("%s:%d: %w", name, line, err)
}

// A lineLimiter ends an endless run of rows that are skipped.
type lineLimiter struct {
	r     io.Reader
	lines int
}

func (l *lineLimiter) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.lines += bytes.Count(p[:n], []byte("\n")); l.lines > maxPlanLines {
		return 0, fmt.Errorf("%w: the limit for a plan is %d lines", textfile.ErrTooLarge, maxPlanLines)
	}
	return n, err
}

type planReader struct {
	// columns has the place of each column in a record, or -1.
	columns [planColumns]int
	rows    []planRow
	// taken has the row of each port in the switch column.
	taken map[planEnd]int
	// highest has the highest port of each name, and ports their sum.
	highest map[string]uint8
	ports   int
}

// read returns an error with its line, or with 0.
func (r *planReader) read(text *bufio.Reader) (int, error) {
	header, line, err := findPlanHeader(text)
	if err != nil {
		return line, err
	}
	above := line - 1
	records := newCSVReader(io.MultiReader(strings.NewReader(header.text), text), header.comma)
	for count := 0; ; count++ {
		record, err := records.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return above + bad.StartLine, bad.Err
		}
		switch {
		case errors.Is(err, io.EOF) && len(r.rows) == 0:
			return 0, errors.New("the plan has no rows")
		case errors.Is(err, io.EOF):
			return r.checkPeers()
		case err != nil:
			return 0, err
		}
		line, _ = records.FieldPos(0)
		if line += above; count == 0 {
			err = r.readHeader(record)
		} else {
			err = r.readRow(record, line)
		}
		if err != nil {
			return line, err
		}
	}
}

func newCSVReader(r io.Reader, comma rune) *csv.Reader {
	records := csv.NewReader(r)
	records.Comma, records.FieldsPerRecord, records.TrimLeadingSpace, records.ReuseRecord = comma, -1, comma != '\t', true
	return records
}

type planHeader struct {
	text  string
	comma rune
}

// findPlanHeader skips titles and Excel's "sep=;", up to the first line that names two of the columns.
func findPlanHeader(text *bufio.Reader) (planHeader, int, error) {
	for number := 1; number <= maxTitleLines; number++ {
		line, err := text.ReadString('\n')
		if err != nil {
			break
		}
		for _, comma := range ",;\t" {
			records := newCSVReader(strings.NewReader(line), comma)
			records.LazyQuotes = true // a cell may go on in the next line
			record, _ := records.Read()
			if len(slices.DeleteFunc(record, func(cell string) bool { return planColumnOf(cell) < 0 })) >= 2 {
				return planHeader{line, comma}, number, nil
			}
		}
	}
	return planHeader{}, 0, ErrNoPlanHeader
}

// planColumnOf goes by letters and digits alone, so that "Peer Port" is peer_port.
func planColumnOf(cell string) int {
	word := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell)
	if word == "peerport" {
		return peerPortColumn
	}
	return slices.Index(planColumnNames[:], word)
}

func (r *planReader) readHeader(record []string) error {
	r.columns = [planColumns]int{-1, -1, -1, -1, -1}
	for i, cell := range record {
		if column := planColumnOf(cell); column >= 0 {
			if r.columns[column] >= 0 {
				return fmt.Errorf("the header has the column %s twice", planColumnNames[column])
			}
			r.columns[column] = i
		}
	}
	if column := slices.Index(r.columns[:rateColumn], -1); column >= 0 {
		return fmt.Errorf("the header lacks the column %s: want switch, port, peer and peer_port", planColumnNames[column])
	}
	return nil
}

// trimCell drops space and the invisible marks that come with pasted text.
func trimCell(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

func (r *planReader) readRow(record []string, line int) (err error) {
	var cells [planColumns]string
	for column, i := range r.columns {
		if i >= 0 && i < len(record) {
			cells[column] = trimCell(record[i])
		}
	}
	// In a column of the user's own, # may begin a cable's label.
	isComment := strings.HasPrefix(record[0], "#") && slices.Contains(r.columns[:], 0)
	isHeader := planColumnOf(cells[portColumn]) == portColumn && planColumnOf(cells[switchColumn]) == switchColumn
	if isComment || isHeader || cells == [planColumns]string{} {
		return nil
	}
	row := planRow{line: line}
	if row.near, err = readPlanEnd(cells, switchColumn, portColumn); err != nil {
		return err
	}
	if cells[peerColumn] != "" || cells[peerPortColumn] != "" {
		if row.far, err = readPlanEnd(cells, peerColumn, peerPortColumn); err != nil {
			return err
		}
	}
	if row.rate, err = readPlanRate(cells[rateColumn]); err != nil {
		return err
	}
	return r.add(row)
}

// wholeNumber matches a number as a spreadsheet may format it, such as 7.0 or 7,00, or guard it, as in '7.
var wholeNumber = regexp.MustCompile(`^'?(\d+)(?:[.,]0{1,2}|\.0+)?$`)

func readPlanEnd(cells [planColumns]string, nameColumn, numberColumn int) (planEnd, error) {
	for _, column := range [...]int{nameColumn, numberColumn} {
		if cells[column] == "" {
			return planEnd{}, fmt.Errorf("%s is empty", planColumnNames[column])
		}
	}
	digits := cells[numberColumn]
	if match := wholeNumber.FindStringSubmatch(digits); match != nil {
		digits = match[1]
	}
	number, err := strconv.ParseUint(digits, 10, 8)
	if err != nil || number < 1 || number > maxPortNumber {
		return planEnd{}, fmt.Errorf("%s is %.40q, want a number from 1 to %d", planColumnNames[numberColumn], cells[numberColumn], maxPortNumber)
	}
	return planEnd{strings.Clone(cells[nameColumn]), uint8(number)}, nil
}

var gigabits = regexp.MustCompile(`(?i)^(\d{1,4})(?:[.,]0{1,2})?(?:g|gb|gbps|gb/s|gbit/s)?$`)

// readPlanRate reads "4x NDR", "NDR", which has four lanes, or "400G".
func readPlanRate(cell string) (planRate, error) {
	if cell == "" {
		return planRate{}, nil
	}
	text := strings.Join(strings.Fields(cell), "")
	if match := gigabits.FindStringSubmatch(text); match != nil {
		gbps, err := strconv.Atoi(match[1])
		return planRate{mbps: 1000 * gbps}, err
	}
	for _, form := range [...]string{text, "4x" + text} {
		if rate, err := wire.ParseLinkRate(form); err == nil {
			return planRate{rate.Mbps(), rate}, nil
		}
	}
	return planRate{}, fmt.Errorf("rate is %.40q, want one such as 4xNDR, NDR or 400G", cell)
}

func (r *planReader) add(row planRow) error {
	if len(r.rows) == maxPlanRows {
		return fmt.Errorf("%w: the limit for a plan is %d rows", textfile.ErrTooLarge, maxPlanRows)
	}
	if row.near.key() == row.far.key() {
		return fmt.Errorf("%v is cabled to itself", row.near)
	}
	if i, ok := r.taken[row.near.key()]; ok && r.rows[i].far.key() != row.far.key() {
		return fmt.Errorf("%v leads to %v here, but to %v on line %d", row.near, row.far, r.rows[i].far, r.rows[i].line)
	}
	for _, end := range [...]planEnd{row.near.key(), row.far.key()} {
		if highest := r.highest[end.name]; end.port > highest {
			r.highest[end.name], r.ports = end.port, r.ports+int(end.port-highest)
		}
	}
	if r.ports > maxPlanPorts {
		return fmt.Errorf("%w: the limit for a plan's nodes is %d ports in all", textfile.ErrTooLarge, maxPlanPorts)
	}
	r.taken[row.near.key()], r.rows = len(r.rows), append(r.rows, row)
	return nil
}

// checkPeers finds two rows that give one cable from its two ends, and disagree.
func (r *planReader) checkPeers() (int, error) {
	for _, row := range r.rows {
		if i, ok := r.taken[row.far.key()]; ok && r.rows[i].far.key() != row.near.key() {
			return row.line, fmt.Errorf("%v leads to %v here, but to %v on line %d", row.far, row.near, r.rows[i].far, r.rows[i].line)
		}
	}
	return 0, nil
}
