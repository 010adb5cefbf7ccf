package ibsim

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
)

const (
	deviceName              = "ibsim0" // as the C tools call it
	attrNodeInfo mad.AttrID = 0x11
	nodeSwitch              = 2
)

// An identity is the part of a port's description that never changes.
type identity struct {
	number uint8
	guid   mad.GUID
}

// identify asks by a directed route of no hops, because no control message gives the port's GUID.
func identify(ctx context.Context, device *softmad.Device) (identity, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerWait, errSilent) // such a route earns no timeout report
	defer cancel()
	file := device.Open()
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // it holds nothing that could fail to close

	smp := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnDirected, Version: 1, Method: mad.Get, Attr: attrNodeInfo}.Put(smp)
	copy(smp[32:], "\xff\xff\xff\xff") // DrSLID and DrDLID
	packets := []mad.Packet{{Addr: mad.Addr{LID: mad.PermissiveLID}, Data: smp}}
	_, err := file.Send(packets)
	if err == nil {
		_, err = file.Recv(packets)
	}
	if err != nil {
		return identity{}, fmt.Errorf("read NodeInfo: %w", cmp.Or(context.Cause(ctx), err))
	}
	info := packets[0].Data[mad.ClassSubnDirected.DataOffset():]
	id := identity{number: info[36], guid: mad.GUID(binary.BigEndian.Uint64(info[20:]))}
	if info[2] == nodeSwitch {
		id.number = 0
	}
	return id, nil
}

// Port implements [softmad.Link].
func (l *link) Port(ctx context.Context) (mad.Port, error) {
	var pkeys ibsimwire.Data
	info, err := l.ask(ctx, answerWait, ibsimwire.GetPortInfo, ibsimwire.Data{})
	if err == nil {
		pkeys, err = l.ask(ctx, answerWait, ibsimwire.GetPKeys, ibsimwire.Data{})
	}
	if err != nil {
		return mad.Port{}, fmt.Errorf("read the port of ibsim %q: %w", l.name, err)
	}
	prefix := cmp.Or(mad.GIDPrefix(binary.BigEndian.Uint64(info[8:])), mad.DefaultGIDPrefix)
	port := mad.Port{
		Device: deviceName,
		Number: l.identity.number,
		State:  mad.PortState(info[32] & 0xf),
		GID:    prefix.GID(l.identity.guid),
		LID:    mad.LID(binary.BigEndian.Uint16(info[16:])),
		LMC:    info[34] & 7,
		SMLID:  mad.LID(binary.BigEndian.Uint16(info[18:])),
		SMSL:   mad.SL(info[36] & 0xf),
		PKeys:  make([]mad.PKey, len(pkeys)/2),
	}
	for i := range port.PKeys {
		port.PKeys[i] = mad.PKey(binary.BigEndian.Uint16(pkeys[2*i:]))
	}
	return port, nil
}
