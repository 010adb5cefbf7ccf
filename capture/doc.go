// Package capture records MADs in files that Wireshark opens, and reads them
// back, from those and from captures of InfiniBand and RoCEv2 links.
//
// Importing it registers gopacket layers for link types 197 ([ERF]) and 247
// ([LRH]) and for UDP port 4791 ([BTH]). Each is a gopacket.DecodingLayer that
// borrows its input and does not allocate. CRCs are neither checked nor computed.
package capture
