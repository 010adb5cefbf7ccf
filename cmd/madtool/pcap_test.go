package main

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
)

func TestPcapIsPrivateAndHoldsKeysOnlyOnRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.pcap")
	if err := os.WriteFile(path, []byte("SECRETKY"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"sa sms", "saquery SMIR", "smp PortInfo 0"} {
		for flag, shown := range map[string]bool{"": false, "--show-keys": true} {
			const key = "0x5345435245544b59 "
			new(trial).run(t.Context(), "--sim demo -t 500 --retries 0 --sm-key "+key+"--m-key "+key+"--pcap '"+path+"' "+flag+" "+command)
			file, _ := os.ReadFile(path)
			info, err := os.Stat(path)
			if err != nil || info.Mode().Perm() != 0o600 || len(file) < 256 || bytes.Contains(file, []byte("SECRETKY")) != shown {
				t.Fatalf("%s %s: %v, %v", flag, command, info, err)
			}
		}
	}
}

func TestPcapRefusals(t *testing.T) {
	names := filepath.Join(t.TempDir(), "names")
	if err := os.WriteFile(names, []byte("0x1 \"a\"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	new(trial).want(t.Context(), t, "--sim demo --pcap - sa sms", cli.ExitUsage, "want the name of a file")
	new(trial).want(t.Context(), t, "--sim demo --node-name-map '"+names+"' --pcap '"+names+"' sa sms", 1, "would be overwritten")
	if runtime.GOOS == "linux" {
		new(trial).want(t.Context(), t, "--sim demo --pcap /dev/full sa sms", 1, "no space left on device")
	}
}
