package capture

import (
	"encoding/binary"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/rmpp"
)

// cmQuestions gives the message that each CM message answers. A REP both answers and asks.
var cmQuestions = map[mad.AttrID]mad.AttrID{
	wire.AttrCMReply:              wire.AttrCMRequest,
	wire.AttrCMReady:              wire.AttrCMReply,
	wire.AttrCMDisconnectReply:    wire.AttrCMDisconnect,
	wire.AttrCMLookupReply:        wire.AttrCMLookup,
	wire.AttrCMAlternatePathReply: wire.AttrCMAlternatePath,
}

// addCM pairs by communication ID, as every CM message is a Send whose TID means nothing.
func (p *pairer) addCM(r *Record) {
	var body [9]byte
	copy(body[:], r.MAD[min(mad.HeaderSize, len(r.MAD)):])
	attr, sendersID, receiversID := r.Header.Attr, binary.BigEndian.Uint32(body[:]), binary.BigEndian.Uint32(body[4:])
	question, answers := cmQuestions[attr]
	switch about := body[8] >> 6; {
	case attr == wire.AttrCMLookupReply:
		receiversID = sendersID
	case attr == wire.AttrCMReject && about < 2:
		question, answers = []mad.AttrID{wire.AttrCMRequest, wire.AttrCMReply}[about], true
	}
	if answers {
		key := pairKey{identity(r.Destination, mad.ClassCM), mad.ClassCM, question, uint64(receiversID)}
		if t := p.byKey[key]; t != nil {
			t.Rejected = t.Rejected || attr == wire.AttrCMReject
			t.answered(r, rmpp.Header{})
		} else if attr != wire.AttrCMReply {
			p.begin(key, r, Unasked)
		}
		if attr != wire.AttrCMReply {
			return
		}
	}
	key := pairKey{identity(r.Source, mad.ClassCM), mad.ClassCM, attr, uint64(sendersID)}
	switch t := p.byKey[key]; {
	case t != nil:
		t.asked(r, rmpp.Header{}, true)
	case attr == wire.AttrCMReceipt || attr == wire.AttrCMReject:
		p.begin(key, r, OneWay)
	default:
		p.begin(key, r, Unanswered)
	}
}
