package verbstest_test

import (
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/verbs/memory"
	"github.com/madstack/madstack/verbs/verbstest"
)

func newRig(*testing.T) verbstest.Rig {
	port := memory.Port{Number: 1, State: func() mad.Port { return mad.Port{State: mad.PortActive, LID: 1} }}
	return verbstest.Rig{Device: new(memory.Network).NewDevice(port), Port: 1, Self: mad.Addr{LID: 1}}
}

func TestMemoryProvider(t *testing.T) { verbstest.Run(t, newRig) }

func ExampleRun() {
	var t *testing.T // the argument of the provider's test
	verbstest.Run(t, newRig)
}
