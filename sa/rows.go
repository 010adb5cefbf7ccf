package sa

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

const rowBufferSize = 16 << 10

// Rows steps through a table's encoded records while they arrive. It is for one goroutine.
type Rows struct {
	client  *Client
	ctx     context.Context
	request [mad.Size]byte
	stream  *mad.Stream
	reader  *bufio.Reader
	stride  int
	record  []byte
	count   int
	err     error // io.EOF after a whole table
}

// Rows sends a GetTable exactly as q gives it, on the first call of
// [Rows.Next]. The caller must close the result. Most programs want [Table].
func (c *Client) Rows(ctx context.Context, q RawQuery) *Rows { return c.rows(ctx, mad.GetTable, q) }

func (c *Client) rows(ctx context.Context, method mad.Method, q RawQuery) *Rows {
	r := &Rows{client: c, ctx: ctx}
	q.put(&r.request, method, c.config.SMKey)
	if method == mad.GetMulti {
		rmpp.Header{Flags: rmpp.Active}.Put(r.request[:])
	}
	return r
}

// Next waits for the next record. When it returns false, see [Rows.Err].
func (r *Rows) Next() bool {
	if r.stream == nil && r.err == nil {
		r.err = r.open()
	}
	if r.err != nil {
		return false
	}
	record, err := r.reader.Peek(r.stride)
	switch {
	case err == nil:
		_, _ = r.reader.Discard(r.stride) // cannot fail after Peek
		r.record = record
		r.count++
	case err != io.EOF:
		r.err = fmt.Errorf("the table broke off after %d records: %w", r.count, err)
	case len(record) > 0:
		r.err = fmt.Errorf("%w: the table ends %d bytes into record %d", mad.ErrMalformed, len(record), r.count+1)
	default:
		r.err = io.EOF
	}
	return r.err == nil
}

// open sends the request and reads the headers of the response.
func (r *Rows) open() error {
	c := r.client
	var headers [dataOffset]byte
	for {
		to := c.addr()
		r.stream = c.service.Stream(r.ctx, to, r.request[:], c.general.Policy())
		_, err := io.ReadFull(r.stream, headers[:])
		if err == nil {
			return r.begin(headers[:])
		}
		_ = r.stream.Close()
		if err = c.diagnose(r.ctx, to, err); err != nil {
			return err
		}
	}
}

func (r *Rows) begin(headers []byte) error {
	if err := checkAttr(r.request[:], headers); err != nil {
		return err
	}
	h, _ := mad.ParseHeader(headers) // the service has passed it
	r.stride = int(classHeader(headers).AttributeOffset) * strideUnit
	r.reader = bufio.NewReaderSize(r.stream, max(rowBufferSize, r.stride))
	known, _ := wire.Lookup(mad.ClassSA, h.Attr)
	switch {
	case !rmpp.IsActive(headers) && r.stride != 0:
		return fmt.Errorf("%w: the SA sent a table without RMPP, so its length is unknown", mad.ErrMalformed)
	case r.stride == 0:
		// An empty table has no stride. Padding may follow it, but no records.
		padding, err := r.reader.Peek(mad.Size)
		if err == nil || len(bytes.Trim(padding, "\x00")) > 0 {
			return fmt.Errorf("%w: the SA sent a table with data but no record size", mad.ErrMalformed)
		}
		return err
	case r.stride < known.Size:
		return fmt.Errorf("%w: the SA sent records of %d bytes, and a %s has %d", mad.ErrMalformed, r.stride, known.Name, known.Size)
	}
	return nil
}

// Record lends the current record until the next call of Next. It is at least
// as long as its attribute, and longer if the SA pads it or knows more fields.
func (r *Rows) Record() []byte { return r.record }

// Announced returns how many records the SA said would come, or 0 if it did
// not or none has come yet. It suits a progress bar, not an allocation.
func (r *Rows) Announced() int {
	if r.stride == 0 {
		return 0
	}
	return int(max(r.stream.Size()-dataOffset, 0) / int64(r.stride))
}

// Err returns nil after a whole table, and otherwise what cut it short.
func (r *Rows) Err() error {
	if r.err == io.EOF { //nolint:errorlint // a wrapped EOF, as from a transport, is a failure
		return nil
	}
	return r.err
}

// Close ends the transfer if it is still running. It never fails.
func (r *Rows) Close() error {
	if r.err == nil {
		r.err = io.EOF
	}
	if r.stream == nil {
		return nil
	}
	return r.stream.Close()
}
