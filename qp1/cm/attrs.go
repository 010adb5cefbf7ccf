package cm

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	maxQPN   = 1<<24 - 1
	maxRetry = 7
	// ackDelay, about 134 ms, is what we claim of the adapter, as umad cannot ask it.
	ackDelay wire.TimeCode = 15
)

// Params describes the caller's end of a connection.
type Params struct {
	// QP is the number of the caller's reliable queue pair.
	QP mad.QPN
	// Prepare, if set, is called once during Dial or Accept, before the peer may
	// send. It should take the QP to RTR and RTS, and to INIT first if it is not
	// there yet. An error rejects the connection.
	Prepare func(QPAttrs) error
	// PrivateData goes with the REQ (up to 92 bytes) or the REP (up to 196).
	PrivateData []byte
	// ReadyData goes with the RTU (up to 224 bytes), which only Dial sends.
	ReadyData []byte
	// ResponderResources and InitiatorDepth are how many RDMA reads and atomics
	// the QP can have incoming and outgoing: 1 by default. Each is lowered to
	// what the peer allows.
	ResponderResources, InitiatorDepth uint8
	// RetryCount, which the side that dials sets for both, is from 1 to 7, the default.
	RetryCount uint8
	// RNRRetryCount is how often the peer retries while we have no receive
	// posted: from 1 to 7, the default, which means for ever.
	RNRRetryCount uint8
	// SRQ says that the QP uses a shared receive queue.
	SRQ bool
}

func (p *Params) validate() error {
	if p.QP < 2 || p.QP > maxQPN {
		return errors.New("Params.QP must be the number of the caller's queue pair")
	}
	return nil
}

func (p *Params) prepare(attrs QPAttrs) error {
	if p.Prepare == nil {
		return nil
	}
	return p.Prepare(attrs)
}

func retries(count uint8) uint8 { return min(cmp.Or(count, maxRetry), maxRetry) }

// reads makes zero mean 1, because a read on a QP with no depth would wait for ever.
func reads(depth uint8) uint8 { return max(depth, 1) }

func randomPSN() uint32 { return rand.Uint32N(1 << 24) }

// QPAttrs is what a reliable queue pair needs on its way to a connection.
type QPAttrs struct {
	Init InitAttrs
	RTR  RTRAttrs
	RTS  RTSAttrs
}

// InitAttrs take a QP from RESET to INIT.
type InitAttrs struct {
	Port      uint8
	PKeyIndex uint16
}

// RTRAttrs take a QP from INIT to RTR, ready to receive.
type RTRAttrs struct {
	// Peer is the address of the other QP, and its number.
	Peer               mad.Addr
	MTU                wire.MTU
	Rate               wire.Rate
	ReceivePSN         uint32
	ResponderResources uint8
}

// RTSAttrs take a QP from RTR to RTS, ready to send.
type RTSAttrs struct {
	SendPSN        uint32
	AckTimeout     wire.TimeCode
	RetryCount     uint8
	RNRRetryCount  uint8
	InitiatorDepth uint8
}

// ackTimeout bounds an adapter's delay plus a round trip, all being powers of two.
func ackTimeout(delay, lifetime wire.TimeCode) wire.TimeCode {
	roundTrip := lifetime + 1
	timeout := max(delay, roundTrip)
	if timeout-min(delay, roundTrip) <= 1 {
		timeout++
	}
	return min(timeout, 31)
}

// A starting PSN is the one that its sender expects to receive.

func dialerAttrs(c *connection, port uint8, lifetime wire.TimeCode) QPAttrs {
	request, reply, peer := &c.request, &c.reply, c.peer
	peer.QP = reply.LocalQPN
	return QPAttrs{
		InitAttrs{port, peer.PKeyIndex},
		RTRAttrs{peer, request.MTU, request.Rate, request.StartingPSN, min(reply.InitiatorDepth, request.ResponderResources)},
		RTSAttrs{
			reply.StartingPSN, ackTimeout(reply.TargetAckDelay, lifetime), request.RetryCount, reply.RNRRetryCount,
			min(reply.ResponderResources, request.InitiatorDepth),
		},
	}
}

func acceptorAttrs(request *wire.CMRequest, reply *wire.CMReply, from mad.Addr, port mad.Port) QPAttrs {
	peer := from // whose LIDs stand where the request has none
	peer.QP, peer.SL = request.LocalQPN, request.SL
	peer.PKeyIndex, _ = port.PKeyIndex(request.PKey)
	if request.LocalLID.IsUnicast() && request.RemoteLID.IsUnicast() {
		peer.LID, peer.PathBits = request.LocalLID, pathBits(port, request.RemoteLID)
	}
	if peer.GRH = (mad.GRH{}); request.HopLimit > 0 || port.NeedsGRH {
		peer.GRH = mad.GRH{
			GID: request.LocalGID, LocalIndex: from.GRH.LocalIndex, HopLimit: request.HopLimit,
			TrafficClass: request.TrafficClass, FlowLabel: request.FlowLabel,
		}
	}
	return QPAttrs{
		InitAttrs{port.Number, peer.PKeyIndex},
		RTRAttrs{peer, request.MTU, request.Rate, reply.StartingPSN, reply.ResponderResources},
		RTSAttrs{request.StartingPSN, request.AckTimeout, request.RetryCount, request.RNRRetryCount, reply.InitiatorDepth},
	}
}

func pathBits(port mad.Port, lid mad.LID) uint8 { return uint8(lid & (1<<port.LMC - 1)) }
