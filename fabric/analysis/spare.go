package analysis

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/madstack/madstack/fabric/snapshot"
)

// checkSparePorts judges the switches' down ports that show no sign of a cable. Those where a host
// would fit share one note, since hosts come and go. The others are counted as not examined.
func (c *checker) checkSparePorts() {
	if c.s.Around != nil || c.config.Against != nil && !c.config.AgainstSeen {
		return // a baseline knows which ports had a cable
	}
	told := map[*snapshot.Port]bool{}
	for _, f := range c.report.Findings {
		for _, p := range append([]*snapshot.Port{f.Port, f.Peer}, f.Others...) {
			told[p] = true
		}
	}
	var holes []*snapshot.Port
	spare := 0
	for _, n := range c.s.Nodes {
		if !n.IsSwitch() {
			continue
		}
		nearlyFull := c.isNearlyFull(n)
		for number := 1; number < len(n.Ports); number++ {
			switch p := &n.Ports[number]; {
			case !isDown(p) || c.explained[p] || told[p]:
			case c.config.Plan == nil && (nearlyFull && c.isHostPortOnMost(p) || c.isGapInNumbering(p)):
				holes = append(holes, p)
			default:
				spare++
			}
		}
	}
	if len(holes) > 0 {
		f := newFinding(DownLink, holes[0], "is down where the other cables suggest a host")
		if f.Others = holes[1:]; len(holes) > 1 {
			f.Detail = howMany(len(holes), "port") + " are down where the other cables suggest a host: " + c.listPorts(holes)
		}
		f.Severity, f.Advice = Note, "see whether a host belongs there; --against or --plan can tell"
		c.add(f)
	}
	if spare > 0 {
		c.skip("%s with no sign of a cable, taken for spare", howMany(spare, "down port"))
	}
}

// isHostPortOnMost reports whether most of the other switches of p's class, and two at least, have a host on p's number.
func (c *checker) isHostPortOnMost(p *snapshot.Port) bool {
	use := c.portUse[c.classOf(p.Node)]
	others := use.facings[p.Number][facesHost]
	if c.facing(p) == facesHost {
		others--
	}
	return others >= 2 && isMost(others, use.switches-1)
}

// isNearlyFull tells a leaf that lacks the odd host of its siblings from one that was never filled.
func (c *checker) isNearlyFull(n *snapshot.Node) bool {
	usual, cabled := 0, 0
	for number := 1; number < len(n.Ports); number++ {
		if p := &n.Ports[number]; c.isHostPortOnMost(p) {
			if usual++; p.HasLink() {
				cabled++
			}
		}
	}
	return cabled > 0 && (usual-cabled == 1 || isMost(cabled, usual))
}

// isGapInNumbering reports whether the names of the hosts on either side of p skip as many numbers as their ports do.
func (c *checker) isGapInNumbering(p *snapshot.Port) bool {
	below, above := nextCabled(p, -1), nextCabled(p, 1)
	if c.facing(below) != facesHost || c.facing(above) != facesHost {
		return false
	}
	first, last := c.layout.HostOf(below.Peer.Node), c.layout.HostOf(above.Peer.Node)
	if first == nil || last == nil || stem(first.Name) != stem(last.Name) {
		return false
	}
	from, to := numbersIn(first.Name), numbersIn(last.Name)
	end := len(from) - 1
	if end < 0 || len(to) != len(from) || !slices.Equal(from[:end], to[:end]) {
		return false
	}
	return max(to[end]-from[end], from[end]-to[end]) == int(above.Number-below.Number)
}

func numbersIn(name string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsDigit(r) }) {
		number, err := strconv.Atoi(digits)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}
