package verbs

import (
	"fmt"
	"math"
)

// maxCount bounds queue sizes and message lengths, which adapters hold in 32 bits.
const maxCount = math.MaxInt32

// A PD is a protection domain. A QP can use only the regions of its own PD.
type PD struct {
	resource
	handle PDHandle
}

// NewPD makes a protection domain.
func (c *Context) NewPD() (*PD, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.usable(); err != nil {
		return nil, err
	}
	handle, err := c.device.CreatePD()
	if err != nil {
		return nil, wrap(err, "create", "PD")
	}
	pd := &PD{handle: handle}
	c.add(&pd.resource, kindPD, "PD", func() (bool, error) { return pd.destroyed(c.device.DestroyPD(handle)) })
	return pd, nil
}

// Close destroys the PD, or returns an [InUseError] while it has QPs or regions.
func (pd *PD) Close() error { return pd.close() }

// A Region is memory that the adapter can read and write.
type Region struct {
	resource
	pd   *PD
	info RegionInfo
}

// NewRegion allocates and registers size zeroed bytes. Peers can reach them
// only as access allows.
func (pd *PD) NewRegion(size int, access ...Access) (*Region, error) {
	c := pd.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := pd.usable(); err != nil {
		return nil, err
	}
	if size < 1 {
		return nil, fmt.Errorf("region size %d is not positive", size)
	}
	var allowed Access
	for _, a := range access {
		allowed |= a
	}
	if unknown := allowed &^ (RemoteRead | RemoteWrite); unknown != 0 {
		return nil, fmt.Errorf("region access %#x is neither RemoteRead nor RemoteWrite", unknown)
	}
	info, err := c.device.CreateRegion(pd.handle, size, allowed)
	if err != nil {
		return nil, fmt.Errorf("create region of %d bytes: %w", size, err)
	}
	r := &Region{pd: pd, info: info}
	destroy := func() (bool, error) { return r.destroyed(c.device.DestroyRegion(info.Handle)) }
	c.add(&r.resource, kindRegion, "region", destroy, &pd.resource)
	return r, nil
}

// Bytes lends the region's memory until the region or its Context is closed.
// After that it returns nil, and touching a slice kept from before may fault.
// Leave a range alone from posting work on it until that work completes.
func (r *Region) Bytes() []byte {
	r.owner.mu.Lock()
	defer r.owner.mu.Unlock()
	if r.closed {
		return nil
	}
	return r.info.Bytes
}

// Address returns the address by which peers name the region's first byte.
func (r *Region) Address() uint64 { return r.info.Address }

// RemoteKey returns the key that peers need to read or write the region.
func (r *Region) RemoteKey() uint32 { return r.info.RemoteKey }

// Close frees the region, or returns an [InUseError] while QPs have work on it.
func (r *Region) Close() error { return r.close() }
