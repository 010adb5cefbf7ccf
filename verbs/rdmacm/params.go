package rdmacm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
)

// How much private data each message has room for.
const (
	maxRequestData = 56
	maxReplyData   = 196
	maxRejectData  = 148
)

const (
	maxQPN   = 1<<24 - 1
	maxRetry = 7
)

func checkPrivateData(data []byte, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("%d bytes of private data exceed the limit of %d", len(data), limit)
	}
	return nil
}

func newConnParam(params cm.Params, dataLimit int) (connParam, error) {
	if params.QP < 2 || params.QP > maxQPN {
		return connParam{}, errors.New("Params.QP must be the number of the caller's queue pair")
	}
	if len(params.ReadyData) > 0 {
		return connParam{}, fmt.Errorf("%w: the kernel cannot send Params.ReadyData", errors.ErrUnsupported)
	}
	p := connParam{
		qpNum: uint32(params.QP), responderResources: reads(params.ResponderResources), initiatorDepth: reads(params.InitiatorDepth),
		retryCount: retries(params.RetryCount), rnrRetryCount: retries(params.RNRRetryCount), flowControl: 1, valid: 1,
	}
	if params.SRQ {
		p.srq = 1
	}
	p.privateDataLen = uint8(copy(p.privateData[:], params.PrivateData))
	return p, checkPrivateData(params.PrivateData, dataLimit)
}

func retries(count uint8) uint8 { return min(cmp.Or(count, maxRetry), maxRetry) }

// reads makes zero mean 1, because a read on a QP with no depth would wait for ever.
func reads(depth uint8) uint8 { return max(depth, 1) }

func prepare(params cm.Params, attrs cm.QPAttrs) error {
	if params.Prepare == nil {
		return nil
	}
	return params.Prepare(attrs)
}

// qpAttrs returns what connects the caller's QP, once the peer's is known.
func (i *id) qpAttrs(params cm.Params) (cm.QPAttrs, error) {
	init, initErr := i.qpAttr(stateInit)
	rtr, rtrErr := i.qpAttr(stateRTR)
	rts, rtsErr := i.qpAttr(stateRTS)
	if err := cmp.Or(initErr, rtrErr, rtsErr); err != nil {
		return cm.QPAttrs{}, err
	}
	attrs := cm.QPAttrs{Init: init.forInit(), RTR: rtr.forRTR(), RTS: rts.forRTS()}
	attrs.RTR.Peer.PKeyIndex = attrs.Init.PKeyIndex
	// The kernel reports what the peer asks for, which may be more than the QP can do.
	attrs.RTR.ResponderResources = min(attrs.RTR.ResponderResources, reads(params.ResponderResources))
	attrs.RTS.InitiatorDepth = min(attrs.RTS.InitiatorDepth, reads(params.InitiatorDepth))
	return attrs, nil
}

func (i *id) qpAttr(state uint32) (qpAttr, error) {
	body := initQPAttr{id: i.handle, qpState: state}
	attr, err := ask[qpAttr](i, cmdInitQPAttr, &body, &body.response)
	if err != nil {
		return attr, fmt.Errorf("get the QP's attributes: %w", err)
	}
	return attr, nil
}

func (a *qpAttr) forInit() cm.InitAttrs { return cm.InitAttrs{Port: a.portNum, PKeyIndex: a.pkeyIndex} }

func (a *qpAttr) forRTR() cm.RTRAttrs {
	vector := &a.ahAttr
	peer := mad.Addr{LID: mad.LID(vector.dlid), QP: mad.QPN(a.destQPNum), SL: mad.SL(vector.sl), PathBits: vector.srcPathBits}
	if grh := &vector.grh; vector.isGlobal != 0 {
		peer.GRH = mad.GRH{
			GID: grh.dgid, LocalIndex: grh.sgidIndex, HopLimit: grh.hopLimit, TrafficClass: grh.trafficClass, FlowLabel: grh.flowLabel,
		}
	}
	return cm.RTRAttrs{
		Peer: peer, MTU: wire.MTU(a.pathMTU), Rate: wire.Rate(vector.staticRate),
		ReceivePSN: a.rqPSN & psnMask, ResponderResources: a.maxDestRdAtomic,
	}
}

// psnMask cuts a PSN to its 24 bits. Some kernels report the random 32 that they drew it from.
const psnMask = 1<<24 - 1

func (a *qpAttr) forRTS() cm.RTSAttrs {
	return cm.RTSAttrs{
		SendPSN: a.sqPSN & psnMask, AckTimeout: wire.TimeCode(a.timeout),
		RetryCount: a.retryCnt, RNRRetryCount: a.rnrRetry, InitiatorDepth: a.maxRdAtomic,
	}
}
