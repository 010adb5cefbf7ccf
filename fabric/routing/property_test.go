package routing_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/snapshot"
)

// onRandomFabrics runs a check for each engine that takes any topology, on fabrics drawn from fixed seeds.
func onRandomFabrics(t *testing.T, check func(*testing.T, routing.Engine, *sketch, *rand.Rand)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []routing.Engine{routing.Auto(), routing.UpDown(), routing.MinHop()} {
		for seed := range uint64(40) {
			t.Run(fmt.Sprintf("%v/%d", engine, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				check(t, engine, sketchAtRandom(random), random)
			})
		}
	}
}

// programSoundly also checks that a second run moves nothing, as a manager's next sweep must not.
func programSoundly(t *testing.T, engine routing.Engine, k *sketch) {
	t.Helper()
	k.program(t, engine)
	if audit := k.reachesAll(t); len(audit.CreditLoops) > 0 && fmt.Sprint(engine) != "minhop" {
		t.Fatalf("credit loops: %v", audit.CreditLoops)
	}
	if changed := k.program(t, engine); changed > 0 {
		t.Fatalf("given its own tables, it changed %d entries", changed)
	}
}

func TestRoutesStaySoundWhileCablesFail(t *testing.T) {
	onRandomFabrics(t, func(t *testing.T, engine routing.Engine, k *sketch, random *rand.Rand) {
		programSoundly(t, engine, k)
		trunks := k.trunks()
		for _, i := range random.Perm(len(trunks))[:min(len(trunks), 3)] {
			if repair := k.pull(trunks[i]); !k.connected() {
				repair()
			}
			programSoundly(t, engine, k)
		}
	})
}

func TestBadOldRoutesAreNotKept(t *testing.T) {
	onRandomFabrics(t, func(t *testing.T, engine routing.Engine, k *sketch, random *rand.Rand) {
		k.program(t, routing.MinHop()) // whose credit loops must go
		programSoundly(t, engine, k)
		for _, sw := range k.switches {
			old := sw.Forwarding
			for range 10 {
				old.Ports[random.IntN(len(old.Ports))] = uint8(random.IntN(1 << random.IntN(9)))
			}
			switch random.IntN(8) {
			case 0:
				sw.Forwarding = nil
			case 1:
				old.Ports = old.Ports[:random.IntN(len(old.Ports))]
			case 2:
				old.Unread = slices.Repeat([]bool{true}, len(old.Ports)/snapshot.BlockSize+1)
			}
		}
		programSoundly(t, engine, k)
	})
}

func TestTheOrderOfNodesDoesNotMatter(t *testing.T) {
	onRandomFabrics(t, func(t *testing.T, engine routing.Engine, k *sketch, random *rand.Rand) {
		k.program(t, engine)
		var want []*snapshot.Table
		for _, sw := range k.switches {
			want = append(want, sw.Forwarding)
		}
		k.forget()
		random.Shuffle(len(k.Nodes), func(i, j int) {
			k.Nodes[i], k.Nodes[j] = k.Nodes[j], k.Nodes[i]
			k.Nodes[i].Index, k.Nodes[j].Index = i, j
		})
		k.program(t, engine)
		for i, sw := range k.switches {
			if !slices.Equal(sw.Forwarding.Ports, want[i].Ports) {
				t.Fatalf("%v has %v, and had %v", sw, sw.Forwarding.Ports, want[i].Ports)
			}
		}
	})
}

// Only a large mesh has switches that are sent packets from above, and whose own shortest route climbs.
func TestUpDownHasNoCreditLoopOnLargeMeshes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		k := newSketch(200, 32)
		for i, sw := range k.switches {
			k.adapter("host", 0, sw)
			k.join(sw, k.switches[(i+1)%len(k.switches)])
			k.join(sw, k.switches[random.IntN(len(k.switches))])
		}
		programSoundly(t, routing.UpDown(), k)
	}
}
