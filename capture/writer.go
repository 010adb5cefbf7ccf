package capture

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/google/gopacket"
	"github.com/google/gopacket/pcapgo"

	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
)

const (
	writtenSnapLength = 65535
	erfVaryingLength  = 0x04
	managementVL      = 15
)

// A writer makes a pcap file of ERF records. Each flush is one Write of whole
// packets, so the file is complete whenever the process dies.
type writer struct {
	out     io.Writer
	pending bytes.Buffer
	pcap    *pcapgo.Writer
	packet  gopacket.SerializeBuffer
	err     error // the first, after which nothing is written

	erf  ERF
	lrh  LRH
	grh  GRH
	bth  BTH
	deth DETH
}

func newWriter(out io.Writer) (*writer, error) {
	w := &writer{out: out, packet: gopacket.NewSerializeBuffer()}
	w.pcap = pcapgo.NewWriterNanos(&w.pending)
	w.err = w.pcap.WriteFileHeader(writtenSnapLength, LinkTypeERF)
	return w, w.flush()
}

// add queues r, under a GRH if route has a GID.
func (w *writer) add(r *Record, route mad.GRH) {
	if w.err == nil {
		w.err = w.serialize(r, route)
	}
	if data := w.packet.Bytes(); w.err == nil {
		w.err = w.pcap.WritePacket(gopacket.CaptureInfo{Timestamp: r.Time, CaptureLength: len(data), Length: len(data)}, data)
	}
}

func (w *writer) serialize(r *Record, route mad.GRH) error {
	w.erf = ERF{Time: r.Time, Type: ERFInfiniBand, Flags: erfVaryingLength}
	w.lrh = LRH{SL: r.SL, Next: LRHNextBTH, DLID: r.Destination.LID, SLID: r.Source.LID}
	w.bth = BTH{Opcode: OpcodeUDSend, PKey: r.PKey, DestQP: r.Destination.QP}
	w.deth = DETH{QKey: wellknown.QKey, SourceQP: r.Source.QP}
	if r.Destination.QP == 0 {
		w.lrh.VL, w.deth.QKey = managementVL, 0
	}
	opts := gopacket.SerializeOptions{FixLengths: true}
	err := gopacket.SerializeLayers(w.packet, opts, &w.bth, &w.deth, gopacket.Payload(r.MAD))
	if !route.GID.IsZero() {
		w.lrh.Next, w.grh = LRHNextGRH, GRH{
			Version: 6, TrafficClass: route.TrafficClass, FlowLabel: route.FlowLabel, Next: GRHNextBTH,
			HopLimit: route.HopLimit, SGID: r.Source.GID, DGID: r.Destination.GID,
		}
		err = cmp.Or(err, w.grh.SerializeTo(w.packet, opts))
	}
	return cmp.Or(err, w.lrh.SerializeTo(w.packet, opts), w.erf.SerializeTo(w.packet, opts))
}

func (w *writer) flush() error {
	if w.err == nil {
		_, w.err = w.pending.WriteTo(w.out)
	}
	if w.err != nil {
		return fmt.Errorf("record the capture: %w", w.err)
	}
	return nil
}
