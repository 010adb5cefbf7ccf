package rdmanet

import (
	"context"
	"net"
	"net/netip"
)

const networkName = "rdma"

// An addr is a [net.Addr]. RDMA has its own ports, so it is not a TCP address.
type addr struct{ netip.AddrPort }

func newAddr(a netip.AddrPort) net.Addr { return addr{netip.AddrPortFrom(a.Addr().Unmap(), a.Port())} }

func (addr) Network() string { return networkName }

// lookup resolves "host:port" to one or more addresses. No host means the unspecified address.
func lookup(ctx context.Context, address string) ([]netip.AddrPort, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	if err != nil {
		return nil, err
	}
	ips := []netip.Addr{netip.IPv6Unspecified()}
	if literal, err := netip.ParseAddr(host); err == nil {
		ips[0] = literal // the resolver would drop its zone
	} else if host != "" {
		if ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	addrs := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port))
	}
	return addrs, nil
}
