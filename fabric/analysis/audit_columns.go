package analysis

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// routeColumns holds one block of every switch's table, with the entries for one LID side by side.
// In the switches' own tables, each of those would cost a cache miss.
type routeColumns struct {
	switches []routeSwitch
	block    int
	// exits has a channel for each LID of the block and each switch. Port 0's also stands for an entry that leads nowhere.
	exits []int32
}

// of returns the channel by which each switch sends a LID. It lasts until the next call.
func (c *routeColumns) of(lid mad.LID) []int32 {
	if block := int(lid / snapshot.BlockSize); c.exits == nil || block != c.block {
		c.load(block)
	}
	return c.exits[int(lid%snapshot.BlockSize)*len(c.switches):][:len(c.switches)]
}

func (c *routeColumns) load(block int) {
	if c.exits == nil {
		c.exits = make([]int32, snapshot.BlockSize*len(c.switches))
	}
	c.block = block
	for at, sw := range c.switches {
		ports := len(sw.node.Ports)
		for i := range snapshot.BlockSize {
			number, _ := lookUp(sw.table, mad.LID(block*snapshot.BlockSize+i), ports)
			c.exits[i*len(c.switches)+at] = sw.first + int32(number)
		}
	}
}
