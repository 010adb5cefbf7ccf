package umad

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
)

// pkeyMaxAge bounds how long a key that was added out of turn goes unnoticed.
const pkeyMaxAge = 10 * time.Second

// A pkeyCache spares reading a whole P_Key table: each entry costs a firmware
// command, and few of the typical 128 are in use.
type pkeyCache struct {
	mu    sync.Mutex
	table []mad.PKey
	read  time.Time
	state mad.PortState // of the port, at that time
	smLID mad.LID
}

// get returns a copy of the port's table. Errors are left in d.
func (c *pkeyCache) get(d *sysDir, port mad.Port) []mad.PKey {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < pkeyMaxAge && c.state == port.State && c.smLID == port.SMLID && c.looksCurrent(d) {
		return slices.Clone(c.table)
	}
	table := make([]mad.PKey, len(d.list("pkeys")))
	for i := range table {
		table[i] = d.pkey(i)
	}
	if d.err == nil {
		c.table, c.read, c.state, c.smLID = slices.Clone(table), time.Now(), port.State, port.SMLID
	}
	return table
}

// looksCurrent reads the entries that are in use, and the first free one after
// each run of them, which is where a subnet manager puts a new key.
func (c *pkeyCache) looksCurrent(d *sysDir) bool {
	for i, key := range c.table {
		watched := i == 0 || key.Partition() != 0 || c.table[i-1].Partition() != 0
		if watched && d.pkey(i) != key {
			return false
		}
	}
	return true
}

func (d *sysDir) pkey(index int) mad.PKey {
	return mad.PKey(d.number("pkeys/"+strconv.Itoa(index), 16))
}
