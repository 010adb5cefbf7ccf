package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/cmd/madtool/internal/cli"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A sharedSubnet outlives the runs of madtool on it, so that one can see what another left.
type sharedSubnet struct {
	t      *testing.T
	fabric *sim.Fabric
}

func onSharedSubnet(t *testing.T, test func(s sharedSubnet)) {
	synctest.Test(t, func(t *testing.T) {
		a := cli.New(t.Output(), t.Output())
		a.Options.Sim = "fattree:4,2"
		f, err := a.StartSim(t.Context(), nil, true)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		test(sharedSubnet{t, f})
	})
}

// A background is a run of madtool that goes on while the test does.
type background struct {
	mu        sync.Mutex
	trial     trial
	interrupt func() cli.ExitStatus
}

// start runs a subcommand of sa.
func (s sharedSubnet) start(host, line string) *background { return s.startCommand(host, "sa "+line) }

func (s sharedSubnet) startCommand(host, line string) *background {
	port, err := s.fabric.Attach(host)
	if err != nil {
		s.t.Fatal(err)
	}
	b := new(background)
	a := cli.New(writerFunc(func(p []byte) (int, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.trial.stdout.Write(p)
	}), &b.trial.stderr)
	a.Wrappers = append(a.Wrappers, func(own mad.Transport) mad.Transport {
		_ = own.Close()
		return port
	})
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan cli.ExitStatus, 1)
	go func() {
		done <- a.Execute(ctx, rootCommand(a), strings.Fields("--node-name-map= --sim fattree:4,2 "+line))
		_ = port.Close()
	}()
	b.interrupt = func() cli.ExitStatus {
		cancel()
		return <-done
	}
	synctest.Wait()
	return b
}

func (b *background) printed() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trial.stdout.String()
}

func (s sharedSubnet) end(b *background, status cli.ExitStatus, stderr string) {
	s.t.Helper()
	if got := b.interrupt(); got != status || !strings.Contains(b.trial.stderr.String(), stderr) {
		s.t.Fatalf("exit %d and stderr %q, want %d and %q", got, b.trial.stderr.String(), status, stderr)
	}
}

func (s sharedSubnet) run(line string, status cli.ExitStatus, stderr string) {
	s.t.Helper()
	s.end(s.start("node00003", line), status, stderr)
}

func (s sharedSubnet) wantRows(table string, want int) {
	s.t.Helper()
	b := s.start("node00005", table+" -o json")
	s.end(b, cli.ExitOK, "")
	if got := len(b.trial.jsonRows(s.t)); got != want {
		s.t.Fatalf("%s: got %d rows, want %d: %s", table, got, want, b.printed())
	}
}

func TestJoinAndLeave(t *testing.T) {
	onSharedSubnet(t, func(s sharedSubnet) {
		const members = "groups --sm-key 1 -w name=node00003"
		s.run("join ff15::1", cli.ExitFailed, "add --create")
		s.run("join fe80::1", cli.ExitUsage, "no multicast GID")
		s.run("join ff15::1 --mtu 3000", cli.ExitUsage, "2048")
		held := s.start("node00003", "join --create ff15::1 --mtu 512 --qkey 0x77 --sl 3")
		s.wantRows(members+" -w mtu=512 -w qkey=0x77 -w sl=3", 1)
		s.end(held, cli.ExitOK, "Ctrl-C leaves")
		s.wantRows(members, 0)

		s.run("join --create --keep --state SendOnlyFull ff15::2", cli.ExitOK, "")
		s.run("leave ff15::2", cli.ExitFailed, "not a Full member")
		s.wantRows(members+" -w join_state=SendOnlyFull", 1)
		s.run("leave --state sendonlyfull ff15::2", cli.ExitOK, "")

		const broadcast = " ff12:401b:ffff::ffff:ffff"
		s.run("join"+broadcast, cli.ExitOK, "stays a Full member")
		s.run("leave"+broadcast, cli.ExitFailed, "add --force")
		s.wantRows(members, 1)
		s.run("leave --force"+broadcast, cli.ExitOK, "")
		s.wantRows(members, 0)
	})
}

func TestRegisterAndUnregister(t *testing.T) {
	onSharedSubnet(t, func(s sharedSubnet) {
		held := s.start("node00003", "register 0x12 scratch --lease 6s --data16 988,2")
		time.Sleep(20 * time.Second)
		s.wantRows("services -w name=scratch -w host_name=node00003 -w data16=988,2", 1)
		s.end(held, cli.ExitOK, "Ctrl-C removes")
		s.wantRows("services", 0)

		s.run("register --keep 0x13 lasting", cli.ExitOK, "")
		s.run("register --keep 0x14 brief --lease 5s", cli.ExitOK, "")
		time.Sleep(90 * time.Second)
		s.wantRows("services", 1)
		s.run("unregister 0x13", cli.ExitOK, "")
		s.run("unregister 0x13", cli.ExitFailed, "sa services")
		s.run("register 1 x --lease 1500ms", cli.ExitUsage, "whole seconds")
		s.run("register 1 "+strings.Repeat("x", 65), cli.ExitUsage, "at most 64 bytes")
	})
}

func TestWatchPrintsEachNoticeAtOnce(t *testing.T) {
	for _, format := range []string{"table", "json", "jsonl", "csv"} {
		onSharedSubnet(t, func(s sharedSubnet) {
			watch := s.start("node00001", "watch group-created 67 -o "+format)
			s.wantRows("subscriptions -w name=node00001", 2)
			s.run("join --create ff15::abc", cli.ExitOK, "")
			synctest.Wait() // no time passes
			got := watch.printed()
			if strings.Count(got, "ff15::abc") != 2 || !strings.Contains(got, "group-created") || !strings.Contains(got, "group-deleted") {
				t.Errorf("%s: got %s", format, got)
			}
			s.end(watch, cli.ExitOK, "watching")
			if format == "json" && len(watch.trial.jsonRows(t)) != 2 {
				t.Errorf("got %s", watch.printed())
			}
			s.wantRows("subscriptions", 0)
		})
	}
}

func TestWatchPollsBesideTheOwnerOfReports(t *testing.T) {
	onSharedSubnet(t, func(s sharedSubnet) {
		owner, poller := s.start("node00001", "watch -o json"), s.start("node00001", "watch -o json")
		if err := s.fabric.LinkDown("node00006", 1); err != nil {
			t.Fatal(err)
		}
		time.Sleep(30 * time.Second)
		s.end(poller, cli.ExitOK, "polling about every 10s")
		s.end(owner, cli.ExitOK, "Ctrl-C unsubscribes")
		for b, inferred := range map[*background]bool{owner: false, poller: true} {
			var lines []string
			for _, row := range b.trial.jsonRows(t) {
				lines = append(lines, fmt.Sprintln(row["event"], row["name"], row["inferred"]))
			}
			slices.Sort(lines)
			got := strings.Join(lines, "")
			if want := fmt.Sprintf("link-state leaf1-1 %v\nport-down node00006 %[1]v\n", inferred); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		}
	})
}

func TestWatchSaysWhenNoticesMayBeLost(t *testing.T) {
	onSharedSubnet(t, func(s sharedSubnet) {
		watch := s.start("node00001", "watch group-created -o json")
		if err := s.fabric.LinkDown("node00001", 1); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		s.run("join --create --keep ff15::abc", cli.ExitOK, "")
		if err := s.fabric.LinkUp("node00001", 1); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		s.end(watch, cli.ExitPartial, "notices may have been lost")
		if rows := watch.trial.jsonRows(t); len(rows) != 1 || fmt.Sprintln(rows[0]["gid"], rows[0]["inferred"]) != "ff15::abc true\n" {
			t.Errorf("got %s", watch.printed())
		}
	})
}

func TestWatchEndsAndRefuses(t *testing.T) {
	onSharedSubnet(t, func(s sharedSubnet) {
		s.run("watch up", cli.ExitUsage, "port-up")
		s.run("watch bad-mkey", cli.ExitFailed, "--sm-key")
		watch := s.start("node00003", "watch --count 1")
		s.run("watch link-integrity", cli.ExitFailed, "another program")
		s.run("watch --interval 1ms", cli.ExitUsage, "at least 1s")
		s.run("join --create ff15::1", cli.ExitOK, "")
		synctest.Wait()
		s.wantRows("subscriptions", 0)
		s.end(watch, cli.ExitOK, "")
	})
}

func TestAFailedCleanUpIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		tr := trial{received: func(p []byte) bool { return ctx.Err() == nil || !isAbout(p, wire.AttrServiceRecord) }}
		tr.want(ctx, t, "--sim fattree:4,2 sa register 1 x", cli.ExitFailed, "end service 0x1")
	})
}
