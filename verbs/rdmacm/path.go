package rdmacm

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
)

// A Path is the way that the kernel chose for a connection.
type Path struct {
	// Device names the adapter on which to make the QP, such as "mlx5_0".
	Device string
	// Init has its port, and lets a caller post receives before it connects.
	Init cm.InitAttrs
	// Local and Remote are the two ends. For a request, the kernel gives link-local addresses no zone.
	Local, Remote netip.AddrPort
}

func (i *id) query(option uint32) (queryAddrResp, error) {
	body := query{id: i.handle, option: option}
	return ask[queryAddrResp](i, cmdQuery, &body, &body.response)
}

func (i *id) path() (Path, error) {
	init, err := i.qpAttr(stateInit)
	if err != nil {
		return Path{}, err
	}
	addrs, err := i.query(queryAddr)
	if err != nil {
		return Path{}, fmt.Errorf("query the addresses: %w", err)
	}
	device, err := i.device(mad.GUID(binary.BigEndian.Uint64(addrs.nodeGUID[:])))
	return Path{device, init.forInit(), addrs.srcAddr.addrPort(), addrs.dstAddr.addrPort()}, err
}

// device names the ID's adapter, which the kernel gives by its node GUID.
func (i *id) device(guid mad.GUID) (string, error) {
	devices := i.kernel.devices
	entries, err := fs.ReadDir(devices, ".")
	if err != nil {
		return "", fmt.Errorf("list /sys/class/infiniband: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if other, err := mad.ParseGUID(readLine(devices, entry.Name()+"/node_guid")); err == nil && other == guid {
			names = append(names, entry.Name())
		}
	}
	if len(names) > 1 { // virtual functions often share a GUID of zero
		gids, err := i.query(queryGID)
		if err != nil {
			return "", fmt.Errorf("query the GIDs: %w", err)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !hasGID(devices, name, gids.portNum, gids.srcAddr.ipv6()) })
	}
	if len(names) != 1 {
		return "", fmt.Errorf("%d devices in /sys/class/infiniband match the node GUID %v, not one", len(names), guid)
	}
	return names[0], nil
}

func hasGID(devices fs.FS, device string, port uint8, gid netip.Addr) bool {
	dir := fmt.Sprintf("%s/ports/%d/gids", device, port)
	entries, _ := fs.ReadDir(devices, dir) // a device without the port does not have the GID
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		other, err := netip.ParseAddr(readLine(devices, dir+"/"+entry.Name()))
		return err == nil && other == gid
	})
}

// readLine returns nothing for a file that cannot be read, as when another device is being removed.
func readLine(devices fs.FS, name string) string {
	text, _ := fs.ReadFile(devices, name)
	return strings.TrimSpace(string(text))
}

// set stores a sockaddr_in or a sockaddr_in6, and returns its size.
func (s *sockaddr) set(addr netip.AddrPort) (uint16, error) {
	ip := addr.Addr().Unmap()
	binary.BigEndian.PutUint16(s[2:], addr.Port())
	if ip.Is4() {
		binary.NativeEndian.PutUint16(s[:], familyIPv4)
		copy(s[4:], ip.AsSlice())
		return sizeIPv4, nil
	}
	scope, err := zoneIndex(ip.Zone())
	binary.NativeEndian.PutUint16(s[:], familyIPv6)
	copy(s[8:], ip.AsSlice())
	binary.NativeEndian.PutUint32(s[24:], scope)
	return sizeIPv6, err
}

func zoneIndex(zone string) (uint32, error) {
	if index, err := strconv.ParseUint(zone, 10, 32); err == nil || zone == "" {
		return uint32(index), nil
	}
	link, err := net.InterfaceByName(zone)
	if err != nil {
		return 0, fmt.Errorf("zone %q: %w", zone, err)
	}
	return uint32(link.Index), nil
}

func (s *sockaddr) addrPort() netip.AddrPort {
	var ip netip.Addr
	switch binary.NativeEndian.Uint16(s[:]) {
	case familyIPv4:
		ip = netip.AddrFrom4([4]byte(s[4:]))
	case familyIPv6:
		ip = s.ipv6()
		if scope := binary.NativeEndian.Uint32(s[24:]); scope != 0 && ip.IsLinkLocalUnicast() {
			ip = ip.WithZone(fmt.Sprint(scope))
		}
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(s[2:]))
}

// ipv6 returns the address of a sockaddr_in6, or the GID of a sockaddr_ib.
func (s *sockaddr) ipv6() netip.Addr { return netip.AddrFrom16([16]byte(s[8:])) }
