package servercmd

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestFlagsWinOverTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"conf": "sm_priority 9\nsweep_interval 7\nrouting_engine updn\nm_key 5\nsm_key 6\nsa_key 8\npartition_config_file a",
		"a":    "a=1 : ALL ;",
		"b":    "b=2 : ALL ;",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args string
		keys cli.Options
		want string
	}{
		{"", cli.Options{}, "9 7s updown,auto 5 6 8 a"},
		{"--priority 0 --sweep 0 --routing minhop --partitions b", cli.Options{MKey: 2, SMKey: 3}, "0 -1ns minhop 2 3 3 b"},
	} {
		cmd := new(cobra.Command)
		s := smSetup{flags: cmd.Flags(), options: &c.keys, log: slog.New(slog.DiscardHandler)}
		s.register(cmd)
		if err := cmd.ParseFlags(strings.Fields("--config conf " + c.args)); err != nil {
			t.Fatal(err)
		}
		o, err := s.read(t.Context())
		m := o.Config
		got := fmt.Sprintf("%d %v %v %d %d %d %s", m.Priority, m.SweepInterval, m.Routing, m.MKey, m.SMKey, m.SA.SMKey, o.PartitionFile)
		if err != nil || got != c.want {
			t.Errorf("%q: got %s (%v), want %s", c.args, got, err, c.want)
		}
	}
}
