package capturecmd

import (
	"bytes"
	"encoding/hex"
	"iter"
	"net/netip"
	"strconv"
	"time"

	"github.com/madstack/madstack/capture"
	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/rmpp"
)

// Where a directed-route SMP keeps its two lists of ports, and where RMPP starts to count its payload.
const (
	initialPathOffset = 128
	returnPathOffset  = 192
	rmppPayloadOffset = 36
)

// A madRow is a captured MAD, with what several columns need of it.
type madRow struct {
	capture.Record
	segment   rmpp.Header      // zero unless RMPP is active
	title     string           // of the attribute
	attribute *attributeFormat // nil if unknown
}

// An attributeFormat prints one type of attribute.
type attributeFormat struct {
	wire.Descriptor
	append func(dst, encoded []byte) []byte
}

func printMADs(a *cli.App, records iter.Seq2[capture.Record, error]) error {
	asJSON := a.Options.Format == output.JSON || a.Options.Format == output.JSONL
	formats := make(map[string]*attributeFormat)
	for _, d := range wire.All() {
		fields := d.New().Fields()
		formats[d.Name] = &attributeFormat{d, fieldSummary(fields, d.Size, a.Options.ShowKeys)}
		if asJSON {
			formats[d.Name].append = output.JSONObject(output.Fields(fields, a.Options.ShowKeys))
		}
	}
	_, err := cli.PrintRows(a, madLayout(asJSON), func(yield func(*madRow, error) bool) {
		var row madRow
		for record, err := range records {
			title := attributeTitle(record.Header.Class, record.Header.Attr)
			row = madRow{Record: record, title: title, attribute: formats[title]}
			if record.Header.Class.HasRMPP() && rmpp.IsActive(record.MAD) {
				row.segment = rmpp.ParseHeader(record.MAD)
			}
			if !yield(&row, err) {
				return
			}
		}
	})
	return err
}

// fieldSummary returns a function that appends name=value for each field that is not zero.
func fieldSummary(fields []wire.Field, size int, showKeys bool) func(dst, encoded []byte) []byte {
	zero := make([]byte, size)
	return func(dst, encoded []byte) []byte {
		separator := ""
		for _, f := range fields {
			if f.Secret && !showKeys || f.Compare(encoded, zero) == 0 {
				continue
			}
			dst, separator = append(append(append(dst, separator...), f.Name...), '='), " "
			start := len(dst)
			// Quotes keep a description from posing as further fields.
			if dst = f.AppendText(dst, encoded); bytes.ContainsAny(dst[start:], ` ="`) {
				value := bytes.ReplaceAll(dst[start:], []byte(`"`), []byte(`""`))
				dst = append(append(append(dst[:start], '"'), value...), '"')
			}
		}
		return dst
	}
}

// appendFields appends the attribute, or a table's first record, if the MAD holds the whole of it.
func appendFields(dst []byte, r *madRow) []byte {
	end := int64(len(r.MAD))
	if r.segment.Flags&rmpp.Active != 0 {
		if r.segment.Type != rmpp.Data || r.segment.Flags&rmpp.First == 0 {
			return dst
		}
		if r.segment.Flags&rmpp.Last != 0 {
			end = min(end, rmppPayloadOffset+int64(r.segment.Length))
		}
	}
	start := r.Header.Class.DataOffset()
	if r.attribute == nil || int64(start+r.attribute.Size) > end {
		return dst
	}
	return r.attribute.append(dst, r.MAD[start:])
}

func madLayout(asJSON bool) output.Layout[*madRow] {
	type row = *madRow
	text := func(name string, value func([]byte, row) []byte) output.Column[row] {
		return output.Column[row]{Name: name, Append: value}
	}
	fields := text("fields", appendFields)
	if asJSON {
		fields.Kind = output.KindLiteral
	}
	layout := output.Layout[row]{Columns: []output.Column[row]{
		countColumn("frame", func(r row) int { return r.Frame }),
		text("time", func(dst []byte, r row) []byte { return appendTime(dst, r.Time, "2006-01-02T15:04:05.000000000Z") }),
		text("source", func(dst []byte, r row) []byte { return appendEndpoint(dst, r.Source) }),
		text("destination", func(dst []byte, r row) []byte { return appendEndpoint(dst, r.Destination) }),
		output.Text("class", func(r row) string { return r.Header.Class.String() }),
		output.Uint("class_id", func(r row) mad.Class { return r.Header.Class }),
		output.Text("method", func(r row) string { return r.Header.Method.String() }),
		output.Uint("method_id", func(r row) mad.Method { return r.Header.Method }),
		text("status", func(dst []byte, r row) []byte { return appendHexNumber(dst, uint64(r.Header.Outcome()), 2) }),
		text("tid", func(dst []byte, r row) []byte { return appendHexNumber(dst, uint64(r.Header.TID), 8) }),
		output.Text("attribute", func(r row) string { return r.title }),
		output.Uint("attribute_id", func(r row) mad.AttrID { return r.Header.Attr }),
		output.Uint("modifier", func(r row) uint32 { return r.Header.Modifier }),
		text("rmpp_type", appendRMPPType),
		{Name: "rmpp_segment", Kind: output.KindLiteral, Append: appendRMPPSegment},
		{Name: "rmpp_flags", Kind: output.KindTextList, Append: appendRMPPFlags},
		text("route", func(dst []byte, r row) []byte { return appendRoute(dst, r, initialPathOffset) }),
		text("return_route", func(dst []byte, r row) []byte { return appendRoute(dst, r, returnPathOffset) }),
		fields,
	}}
	layout.Brief = layout.Pick("frame", "time", "source", "destination", "class", "method", "status", "tid", "attribute",
		"modifier", "rmpp_type", "rmpp_segment", "rmpp_flags", "route", "fields")
	layout.Brief[1].Append = func(dst []byte, r row) []byte { return appendTime(dst, r.Time, "15:04:05.000000") }
	return layout
}

func appendTime(dst []byte, t time.Time, format string) []byte {
	if t.IsZero() {
		return dst
	}
	return t.UTC().AppendFormat(dst, format)
}

// appendEndpoint is [capture.Endpoint.String] without its allocation.
func appendEndpoint(dst []byte, e capture.Endpoint) []byte {
	if e.LID == 0 && !e.GID.IsZero() {
		return netip.AddrFrom16(e.GID).Unmap().AppendTo(dst)
	}
	return strconv.AppendUint(dst, uint64(e.LID), 10)
}

func appendHexNumber(dst []byte, n uint64, size int) []byte {
	dst = append(dst, "0x"...)
	for size--; size >= 0; size-- {
		dst = hex.AppendEncode(dst, []byte{byte(n >> (8 * size))})
	}
	return dst
}

func appendRMPPType(dst []byte, r *madRow) []byte {
	if r.segment.Flags&rmpp.Active == 0 {
		return dst
	}
	return append(dst, r.segment.Type.String()...)
}

func appendRMPPSegment(dst []byte, r *madRow) []byte {
	if r.segment.Type != rmpp.Data && r.segment.Type != rmpp.Ack {
		return dst
	}
	return strconv.AppendUint(dst, uint64(r.segment.Segment), 10)
}

func appendRMPPFlags(dst []byte, r *madRow) []byte {
	if r.segment.Flags&rmpp.Active != 0 {
		dst = append(dst, "active"...)
	}
	if r.segment.Flags&rmpp.First != 0 {
		dst = append(dst, ",first"...)
	}
	if r.segment.Flags&rmpp.Last != 0 {
		dst = append(dst, ",last"...)
	}
	return dst
}

// appendRoute writes the list of ports at offset as "madtool smp" takes it.
func appendRoute(dst []byte, r *madRow, offset int) []byte {
	hops := min(int(r.Header.ClassSpecific&0xff), qp0.MaxHops)
	if r.Header.Class != mad.ClassSubnDirected || len(r.MAD) <= offset+hops {
		return dst
	}
	dst = append(dst, '0')
	for _, port := range r.MAD[offset+1:][:hops] {
		dst = strconv.AppendUint(append(dst, ','), uint64(port), 10)
	}
	return dst
}
