//go:build interop

package interop

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/internal/lab"
)

func TestBlockTablesAgreeWithSaquery(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	madtoolSA(t, s, "--host", "node00007", "join", "--create", "--keep", "ff15::1")
	madtoolSA(t, s, "--host", "node00002", "join", "--keep", "ff15::1")
	for table, query := range map[string]string{
		"groups": "MCMR", "pkeys": "PKTR", "sl2vl": "SL2VL", "vlarb": "VLAR", "guids": "GIR", "lft": "LFTR", "mft": "MFTR",
	} {
		ours := len(madtoolSA(t, s, table, "--sm-key", "1"))
		if theirs := strings.Count(s.Stock("saquery", "--smkey", "1", query).Stdout, " dump:"); ours == 0 || ours != theirs {
			t.Errorf("%s: madtool has %d records and saquery %d", table, ours, theirs)
		}
	}
	wantFailure(t, runMadtool(t, s, "sa", "pkeys"), "--sm-key")
	if rows := madtoolSA(t, s, "pkeys", "--sm-key", "1", "-w", "name=node00002", "-w", "block=1"); len(rows) != 1 {
		t.Errorf("the second block of P_Keys: got %v", rows)
	}

	link := madtoolSA(t, s, "links", "-w", "to_name=node00007")[0]
	atLeaf := "lid=" + link["from_lid"]
	if rows := madtoolSA(t, s, "lft", "-w", atLeaf, "-w", "dst_name=node00007"); len(rows) != 1 || rows[0]["port"] != link["from_port"] {
		t.Errorf("the route over %v: got %v", link, rows)
	}
	mlid := madtoolSA(t, s, "groups", "-w", "mgid=ff15::1")[0]["mlid"]
	if rows := madtoolSA(t, s, "mft", "-w", atLeaf, "-w", "ports="+link["from_port"]); len(rows) != 1 || rows[0]["mlid"] != mlid {
		t.Errorf("the route of %s over %v: got %v", mlid, link, rows)
	}
}

// holdSAVerb starts a verb, and returns once it has said that it holds.
func holdSAVerb(t *testing.T, s *lab.Subnet, host string, args ...string) (stdout *bufio.Reader, interrupt func()) {
	t.Helper()
	cmd := lab.Command(t, lab.Madtool(t), append([]string{"--ibsim", s.Name, "--host", host, "--node-name-map=", "-o", "jsonl", "sa"}, args...)...)
	out, _ := cmd.StdoutPipe() // these fail only when out of descriptors, and then so does Start
	diagnostics, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() })
	stderr := bufio.NewReader(diagnostics)
	if line, _ := stderr.ReadString('\n'); !strings.Contains(line, "Ctrl-C") {
		t.Fatalf("%v: %s", args, line)
	}
	return bufio.NewReader(out), func() {
		t.Helper()
		defer watchdog.Stop()
		_ = cmd.Process.Signal(os.Interrupt)
		rest, _ := io.ReadAll(stderr)
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %v: %s", args, err, rest)
		}
	}
}

func TestSAVerbsAgainstOpenSM(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	want := func(rows int, args ...string) {
		t.Helper()
		if got := madtoolSA(t, s, args...); len(got) != rows {
			t.Errorf("%v: got %v, want %d rows", args, got, rows)
		}
	}
	notices, endWatch := holdSAVerb(t, s, "node00005", "watch", "group-created", "group-deleted", "port-down")
	wantNotice := func(event, subject string) {
		t.Helper()
		if line, _ := notices.ReadString('\n'); !strings.Contains(line, event) || !strings.Contains(line, subject) {
			t.Errorf("got the notice %q, want %s of %s", line, event, subject)
		}
	}
	want(3, "subscriptions", "-w", "name=node00005")

	_, leave := holdSAVerb(t, s, "node00003", "join", "--create", "ff15::abc")
	wantNotice("group-created", "ff15::abc")
	want(1, "groups", "--sm-key", "1", "-w", "name=node00003")
	leave()
	wantNotice("group-deleted", "ff15::abc")
	s.Console(`Unlink "node00002"`)
	wantNotice("port-down", "node00002")
	endWatch()
	want(0, "subscriptions")

	_, unregister := holdSAVerb(t, s, "node00003", "register", "0x12", "scratch")
	want(1, "services", "-w", "name=scratch", "-w", "host_name=node00003")
	unregister()
	want(1, "register", "--keep", "0x13", "lasting")
	want(1, "services")
	if result := runMadtool(t, s, "sa", "unregister", "0x13"); result.ExitCode != 0 {
		t.Error(result.Stderr)
	}
	want(0, "services")

	const broadcast = "ff12:401b:ffff::ffff:ffff"
	want(1, "join", "--keep", broadcast)
	wantFailure(t, runMadtool(t, s, "sa", "leave", broadcast), "--force")
	want(1, "groups", "--sm-key", "1")
	if result := runMadtool(t, s, "sa", "leave", "--force", broadcast); result.ExitCode != 0 {
		t.Error(result.Stderr)
	}
	want(0, "groups", "--sm-key", "1")
}
