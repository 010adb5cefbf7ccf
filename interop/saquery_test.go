//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
	"github.com/madstack/madstack/umad/ibsim"
)

// saqueryCases are the command lines to compare, by what Debian's saquery must make of them.
// A | separates two. OpenSM's SM_Key is 1.
var saqueryCases = []struct {
	status int
	prints bool
	lines  string
}{
	{0, true, `| CPI | NR | PIR | SL2VL | PKTR --smkey 1 | VLAR | IIR | LR | SR | PR | MCMR | LFTR | MFTR | GIR | SWIR | SMIR
		ClassPortInfo | NodeRecord | PortInfoRecord $lid | SL2VLTableRecord $lid | PKeyTableRecord $lid --smkey 1
		VLArbitrationTableRecord $lid | InformInfoRecord | linkrecord | ServiceRecord | PathRecord --slid $lid | MCMemberRecord
		LFTRecord $switch | MFTRecord $switch | GUIDInfoRecord $lid | SwitchInfoRecord $switch | SMINFORECORD $sm
		$lid | $last | node00005 | NR leaf0-0 | PIR $switch/1 | PIR $switch//0 | PIR $last/1/0 | PIR leaf0-0/ | SL2VL $switch/1/2
		SL2VL $switch//2 | PKTR $switch/0/0 --smkey 1 | PKTR $lid//1 --smkey 1 | VLAR $switch/1/3 | IIR $gid | LR $switch/1
		LR $lid leaf1-0 | LFTR $switch/0 | MFTR $switch/0/0 | GIR $lid/0 | -x $lid/1 | -I $gid
		-p | -S | -I | -x | -c | -N | -s | -g | -m | -D | --list | --N node00005 | -L leaf0-0 | -l node00005 | -G node00005
		-O $lid | -O $last | -U $guid | -m --smkey 1 | -m 0xc000 --smkey 1 | -g --smkey 1 | -p -N | -D -N | -L -c x | -c NR
		--src-to-dst $lid:$switch | --src-to-dst node00005:node00000 | --src-to-dst :$last | --sgid-to-dgid $gid-$gid
		-p --slid $lid --dlid $last | PR --sgid $gid | PR --dgid $gid | --slid $lid
		$path -r 1 | $path -r 0 | $path -n 1 | $path --numb 3 | $path --pkey 0x7fff | $path -Q 0x123 | $path --sl 0 | $path -M 0x44
		$path --mtu=0x83 | $path -R 0x83 | $path --pkt_lifetime 0x90 | $path -T 3 | $path -F 5 | $path -H 7 | $path --service_id 0x1234
		MCMR --smkey 1 | MCMR --mlid 0xc000 | MCMR --mgid ff12:401b:ffff::ffff:ffff | MCMR --gid $gid --smkey 1 | MCMR -q 0xb1b
		MCMR --pkey 0xffff | MCMR --pkt_lifetime 0x81 | MCMR --sl 0 -H 0 | MCMR --scope 2 | MCMR --smkey 1 --gid $gid -J 1 -X 0
		-K PIR $lid --smkey 1 | -KS --smkey 1 | --show_keys -I --smkey 1 | -S --smkey 1
		$map | $map -D | $map -O $lid | $map -U $guid | $map -L mapped | $map -N node00005 | $map -m --smkey 1 | $map -m 49152 --smkey 1
		--node-name-map /nonexistent -D | -z $config PKTR $lid | --config /nonexistent -c | -C ibsim0 -P 1 -c | -t 2000 -c
		-e -v -c | -d -c | -- PIR $lid`},
	{0, false, `-V | -L nobody | -N $lid | -U 1 | 40000 | -m 0xc123 | IIR fe80::1 | MCMR -T 9 | MCMR -F 9 | MCMR -H 9
		MCMR -M 0x84 | MCMR -R 0x83 | $path -M 0x05 | $path -R 0x82 | PIR 40000`},
	{2, false, `-h | --nothing | --sg ::1 | -L | -l | -G | -O | -O 0 | -U | --slid | --sgid x | --src-to-dst 1 | --sgid-to-dgid ::1 | -y 1`},
	{5, false, `PKTR | PKTR $lid`},
	{22, false, `PIR /1 | NR 0 | $guid | IIR x | --src-to-dst 1:70000`},
	{64, false, `nobody | -x LR | --src-to-dst nobody:1`},
	{110, false, `--smkey 2 -t 100`},
	{255, true, `-t 0 | -t x`},
}

// -O knows only base LIDs, and with an LMC OpenSM finds no links for this switch's LID.
var saqueryEmptyWithLMC = []string{"-O $last", "LR $switch/1", "LR $lid leaf1-0"}

var saqueryActivity = regexp.MustCompile(`ActCount\.+\d+`)

// A saqueryPair runs Debian's saquery, and madtool through a link of that name.
type saqueryPair struct {
	subnet *lab.Subnet
	link   string
}

func newSaqueryPair(t *testing.T, s *lab.Subnet) saqueryPair {
	link := filepath.Join(t.TempDir(), "saquery")
	if err := os.Symlink(lab.Madtool(t), link); err != nil {
		t.Fatal(err)
	}
	return saqueryPair{s, link}
}

func (p saqueryPair) compare(t *testing.T, line string, status int, prints bool) {
	t.Helper()
	args := strings.Fields(line)
	cmd := lab.Command(t, p.link, args...)
	cmd.Env = append(cmd.Environ(), "MADTOOL_IBSIM="+p.subnet.Name)
	ours, theirs := lab.Run(t, cmd), p.subnet.Stock("saquery", args...)
	if theirs.ExitCode != status || (theirs.Stdout != "") != prints {
		t.Errorf("%q tests the wrong thing: saquery exits with %d after %d bytes: %s", line, theirs.ExitCode, len(theirs.Stdout), theirs.Stderr)
	}
	if ours.ExitCode != theirs.ExitCode {
		t.Errorf("%q: exit %d, saquery's %d: %s", line, ours.ExitCode, theirs.ExitCode, ours.Stderr)
	}
	lines := func(r lab.Result) []string {
		// The count grows with every query.
		return append(strings.Split(saqueryActivity.ReplaceAllString(r.Stdout, "ActCount"), "\n"), "the end")
	}
	got, want := lines(ours), lines(theirs)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%q, line %d: %q, saquery's %q", line, i+1, got[i], want[i])
			return
		}
	}
}

func saqueryService(t *testing.T, s *lab.Subnet, host string) *mad.Service {
	transport, err := ibsim.Dial(t.Context(), ibsim.Config{Name: s.Name, Host: host})
	if err != nil {
		t.Fatal(err)
	}
	service := mad.NewService(transport, mad.Config{})
	t.Cleanup(func() {
		if err := service.Close(); err != nil {
			t.Error(err)
		}
	})
	return service
}

// populateForSaquery has a host join the broadcast group, register a service and subscribe twice.
func populateForSaquery(t *testing.T, s *lab.Subnet, host string) mad.Port {
	service := saqueryService(t, s, host)
	general, err := qp1.NewClient(t.Context(), service)
	if err != nil {
		t.Fatal(err)
	}
	port := general.Port()
	set := func(record wire.Attribute, mask wire.Mask) {
		request := make([]byte, mad.Size)
		mad.Header{Class: mad.ClassSA, Version: 2, Method: mad.Set, Attr: record.AttrID()}.Put(request)
		(&wire.SAHeader{SMKey: 1, ComponentMask: mask}).Put(request[wire.SAHeaderOffset:])
		record.Put(request[saqueryDataOffset:])
		response, err := service.Do(t.Context(), general.Addr(port.SMLID, port.SMSL, mad.GID{}), request, nil)
		if err != nil {
			t.Fatalf("setting %T: %v", record, err)
		}
		response.Release()
	}
	broadcast := mad.GID{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 12: 0xff, 0xff, 0xff, 0xff}
	set(&wire.MCMemberRecord{MGID: broadcast, PortGID: port.GID, JoinState: wire.JoinFull}, 3|1<<16)
	set(&wire.ServiceRecord{
		ID: 0xabc00 + uint64(port.LID), GID: port.GID, PKey: mad.DefaultPKey, Lease: wire.LeaseForever,
		Key: [16]byte{1, 0xab}, Name: wire.TextOf("on " + host), Data8: [16]uint8{0xa1, 2}, Data64: [2]uint64{3, 0xb4},
	}, 1<<37-1)
	for _, generic := range []bool{true, false} {
		set(&wire.InformInfo{LIDRangeBegin: 0xffff, IsGeneric: generic, Subscribe: true, Type: 3, Trap: 0x8a, QPN: 1, RespTime: 18, Producer: 4}, 0)
	}
	return port
}

func TestSaqueryAgreesWithDebians(t *testing.T) {
	for _, lmc := range []int{0, 2} {
		t.Run(fmt.Sprint("LMC ", lmc), func(t *testing.T) {
			s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
			s.StartOpenSM("--lmc", strconv.Itoa(lmc))
			populateForSaquery(t, s, "node00002")
			port := populateForSaquery(t, s, "node00005")
			node := madtoolSA(t, s, "nodes", "-w", "description=node00005")[0]
			file := func(text string) string {
				path := filepath.Join(t.TempDir(), "file")
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				return path
			}
			values := strings.NewReplacer(
				"$lid", node["lid"], "$last", strconv.Itoa(int(port.LID)+1<<lmc-1), "$sm", strconv.Itoa(int(port.SMLID)),
				"$guid", node["port_guid"], "$gid", port.GID.String(), "$path", "--src-to-dst node00005:node00000",
				"$switch", madtoolSA(t, s, "nodes", "-w", "description=leaf1-0")[0]["lid"],
				"$map", "--node-name-map "+file(node["node_guid"]+" \"mapped\"\n"), "$config", file("# trust\nsa_key=0x1\n"),
			)
			pair, count := newSaqueryPair(t, s), 0
			for _, c := range saqueryCases {
				for line := range strings.SplitSeq(strings.ReplaceAll(c.lines, "\n", "|"), "|") {
					line = strings.TrimSpace(line)
					empty := lmc > 0 && slices.Contains(saqueryEmptyWithLMC, line)
					pair.compare(t, values.Replace(line), c.status, c.prints && !empty)
					count++
				}
			}
			t.Logf("compared %d invocations", count)
		})
	}
}

const saqueryDataOffset = 56

// randomSaqueryTable returns records of an attribute, the same each time, among them
// sparse ones. It avoids the values that docs/saquery.md lists as printed differently.
func randomSaqueryTable(attr mad.AttrID, stride int) (table []byte) {
	random := rand.New(rand.NewPCG(1, uint64(attr)))
	for i := range 200 {
		record := make([]byte, stride)
		for at := range record {
			if random.IntN(1+i%4*3) == 0 {
				record[at] = byte(random.Uint32() >> (24 + i%5))
			}
		}
		switch attr {
		case wire.AttrClassPortInfo:
			record[32] = 0 // reserved
			return record
		case wire.AttrMCMemberRecord:
			record[49] &= 1
		case wire.AttrPKeyTableRecord:
			record[3] = 0
		case wire.AttrServiceRecord:
			copy(record[48:112], strings.Repeat("n", i%65)+"\x00")
		}
		table = append(table, record...)
	}
	return table
}

// OpenSM leaves most fields zero, which would hide one that is read from the wrong place.
func TestSaqueryPrintsRandomRecordsAsDebiansDoes(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.On("node00003").StartOpenSM().Stop()
	route := mad.Route{Class: mad.ClassSA, Version: 2, Methods: mad.Methods(mad.Get, mad.GetTable)}
	registration, err := saqueryService(t, s, "node00003").Handle(route, func(w mad.Responder, r mad.Request) error {
		known, _ := wire.Lookup(mad.ClassSA, r.Header.Attr)
		words := (known.Size + 7) / 8
		reply := append([]byte(nil), r.Bytes()[:saqueryDataOffset]...)
		(&wire.SAHeader{AttributeOffset: uint16(words)}).Put(reply[wire.SAHeaderOffset:])
		reply = append(reply, randomSaqueryTable(r.Header.Attr, 8*words)...)
		if r.Header.Method == mad.Get {
			return w.ReplyMAD(reply)
		}
		return w.ReplySegmented(reply)
	})
	if err != nil {
		t.Fatal(err)
	}
	defer registration.Close()
	pair := newSaqueryPair(t, s)
	for query := range strings.FieldsSeq("CPI NR PIR SL2VL PKTR VLAR IIR LR SR PR MCMR LFTR MFTR GIR SWIR SMIR -s -g -D") {
		pair.compare(t, "-K "+query, 0, true)
	}
}
