//go:build interop

package interop

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// A textRecord holds the printed values of a record, by field name.
type textRecord map[string]string

func runMadtool(t *testing.T, s *lab.Subnet, args ...string) lab.Result {
	t.Helper()
	return lab.Run(t, lab.Command(t, lab.Madtool(t), append([]string{"--ibsim", s.Name, "--node-name-map="}, args...)...))
}

func madtoolSA(t *testing.T, s *lab.Subnet, args ...string) []textRecord {
	t.Helper()
	result := runMadtool(t, s, append([]string{"sa", "-o", "csv", "--show-keys"}, args...)...)
	rows, err := csv.NewReader(strings.NewReader(result.Stdout)).ReadAll()
	if result.ExitCode != 0 || err != nil {
		t.Fatalf("madtool sa %v: exit %d, %v: %s", args, result.ExitCode, err, result.Stderr)
	}
	var records []textRecord
	for _, row := range rows[1:] {
		record := textRecord{}
		for i, name := range rows[0] {
			record[name] = row[i]
		}
		records = append(records, record)
	}
	return records
}

var saqueryField = regexp.MustCompile(`^\t+([^.:]+):?\.+(.*)$`)

func saqueryRecords(t *testing.T, s *lab.Subnet, query string) []textRecord {
	t.Helper()
	result := s.Stock("saquery", query)
	if result.ExitCode != 0 {
		t.Fatalf("saquery %s: exit %d: %s", query, result.ExitCode, result.Stderr)
	}
	var records []textRecord
	for line := range strings.SplitSeq(result.Stdout, "\n") {
		if m := saqueryField.FindStringSubmatch(line); m != nil {
			records[len(records)-1][m[1]] = m[2]
		} else if line != "" && line[0] != '\t' {
			records = append(records, textRecord{})
		}
	}
	return records
}

// saqueryWords turns the words of both programs into the codes on the wire.
var saqueryWords = map[string]uint64{
	"false": 0, "true": 1, "<not displayed>": 0, "No Extended Speed": 0,
	"CA": 1, "Channel Adapter": 1, "Switch": 2, "Master": 3, "Exactly": 2,
	"Down": 1, "Active": 4, "Polling": 2, "LinkUp": 5, "VL0-7": 4,
	"4x": 2, "4X": 2, "1x|4x|8x|12x|2x": 31, "1X or 4X or 8X or 12X or 2X": 31,
	"2.5 Gbps": 1, "2.5 Gbps or 5.0 Gbps or 10.0 Gbps": 7, "10 Gb/s": 3,
	"undefined (0)": 0, "undefined (0) (IBA extension)": 0, "Extended speed": 0, "?(0)": 0, "No change": 0,
}

func wireCode(text string) (uint64, bool) {
	if code, ok := saqueryWords[text]; ok {
		return code, true
	}
	code, err := strconv.ParseUint(text, 0, 64)
	return code, err == nil
}

// packed returns the value of fields such as "a:2+b:6", which saquery prints as one number.
func (r textRecord) packed(fields string) string {
	if !strings.Contains(fields, ":") {
		text, present := r[fields]
		if code, ok := wireCode(text); ok {
			return strconv.FormatUint(code, 10)
		} else if !present {
			return "missing " + fields
		}
		return text
	}
	var all uint64
	for part := range strings.SplitSeq(fields, "+") {
		name, widthText, _ := strings.Cut(part, ":")
		width, _ := strconv.Atoi(widthText)
		code, ok := wireCode(r[name])
		switch {
		case name == "_": // reserved
		case !ok:
			return fmt.Sprintf("unreadable %s %q", name, r[name])
		case name == "mtu":
			code = map[uint64]uint64{256: 1, 512: 2, 1024: 3, 2048: 4, 4096: 5}[code]
		}
		all = all<<width | code
	}
	return strconv.FormatUint(all, 10)
}

// saTables pairs each field of saquery's with ours, as "theirs=ours"; a bare name is the same in both.
var saTables = []struct {
	name, query string
	count       int
	fields      string
}{
	{"nodes", "NR", 112, `lid, base_version, class_version, node_type, num_ports, sys_guid=system_image_guid, node_guid,
		port_guid, partition_cap, device_id, revision, port_num=local_port, vendor_id, NodeDescription=description`},
	{"links", "LR", 384, `FromLID=from_lid, FromPort=from_port, ToPort=to_port, ToLID=to_lid`},
	{"paths", "PR", 12544, `service_id, dgid, sgid, dlid, slid, hop_flow_raw=raw_traffic:1+_:3+flow_label:20+hop_limit:8,
		tclass=traffic_class, num_path_revers=reversible:1+numb_path:7, pkey, qos_class, sl, mtu=mtu_selector:2+mtu:6,
		rate=rate_selector:2+rate:6, pkt_life=lifetime_selector:2+lifetime:6, preference`},
	{"ports", "PIR", 64 + 48*9, `EndPortLid=lid, PortNum=port, Options=options, Mkey=m_key, GidPrefix=gid_prefix, Lid=base_lid,
		SMLid=sm_lid, CapMask=capability_mask, DiagCode=diag_code, MkeyLeasePeriod=m_key_lease_period, LocalPort=local_port,
		LinkWidthEnabled=link_width_enabled, LinkWidthSupported=link_width_supported, LinkWidthActive=link_width_active,
		LinkSpeedSupported=link_speed_supported, LinkState=state, PhysLinkState=phys_state,
		LinkDownDefState=link_down_default_state, ProtectBits=m_key_protect_bits, LMC=lmc, LinkSpeedActive=link_speed_active,
		LinkSpeedEnabled=link_speed_enabled, NeighborMTU=neighbor_mtu, SMSL=sm_sl, VLCap=vl_cap, InitType=init_type,
		VLHighLimit=vl_high_limit, VLArbHighCap=vl_arb_high_cap, VLArbLowCap=vl_arb_low_cap, InitReply=init_type_reply,
		MtuCap=mtu_cap, VLStallCount=vl_stall_count, HoqLife=hoq_life, OperVLs=operational_vls,
		PartEnforceInb=partition_enforcement_inbound, PartEnforceOutb=partition_enforcement_outbound,
		FilterRawInb=filter_raw_inbound, FilterRawOutb=filter_raw_outbound, MkeyViolations=m_key_violations,
		PkeyViolations=pkey_violations, QkeyViolations=qkey_violations, GuidCap=guid_cap, ClientReregister=client_reregister,
		McastPkeyTrapSuppressionEnabled=multicast_pkey_trap_suppression, SubnetTimeout=subnet_timeout, RespTimeVal=resp_time,
		LocalPhysErr=local_phy_errors, OverrunErr=overrun_errors, MaxCreditHint=max_credit_hint,
		RoundTrip=link_round_trip_latency, CapabilityMask2=capability_mask2, LinkSpeedExtActive=link_speed_ext_active,
		LinkSpeedExtSupported=link_speed_ext_supported, LinkSpeedExtEnabled=link_speed_ext_enabled`},
	{"switches", "SWIR", 48, `LID=lid, LinearFDBCap=linear_fdb_cap, RandomFDBCap=random_fdb_cap, MulticastFDBCap=multicast_fdb_cap,
		LinearFDBTop=linear_fdb_top, DefaultPort=default_port, DefaultMulticastPrimaryPort=default_multicast_primary_port,
		DefaultMulticastNotPrimaryPort=default_multicast_not_primary_port,
		LifeTimeValue/PortStateChange/OpSL2VL=lifetime:5+port_state_change:1+optimized_sl_to_vl:2, LIDsPerPort=lids_per_port,
		PartitionEnforcementCap=partition_enforcement_cap, MulticastFDBTop=multicast_fdb_top,
		flags=inbound_enforcement_cap:1+outbound_enforcement_cap:1+filter_raw_inbound_cap:1+filter_raw_outbound_cap:1+enhanced_port0:1+_:3`},
	// The activity count changes between two queries.
	{"sms", "SMIR", 1, `LID=lid, GUID=guid, SM_Key=sm_key, Priority=priority, SMState=state`},
	{"info", "-c", 1, `Base version=base_version, Class version=class_version, Capability mask=capability_mask,
		Capability mask 2=capability_mask2, Response time value=resp_time, Redirect GID=redirect_gid,
		Redirect TC/SL/FL=redirect_traffic_class:8+redirect_sl:4+redirect_flow_label:20, Redirect LID=redirect_lid,
		Redirect PKey=redirect_pkey, Redirect QP=redirect_qp, Redirect QKey=redirect_qkey, Trap GID=trap_gid,
		Trap TC/SL/FL=trap_traffic_class:8+trap_sl:4+trap_flow_label:20, Trap LID=trap_lid, Trap PKey=trap_pkey,
		Trap HL/QP=trap_hop_limit:8+trap_qp:24, Trap QKey=trap_qkey`},
}

func TestSATablesAgreeWithSaquery(t *testing.T) {
	subnet := lab.StartIbsim(t, lab.FatTree(t, 8, 4))
	subnet.StartOpenSM()
	for _, table := range saTables {
		t.Run(table.name, func(t *testing.T) {
			s := subnet.For(t)
			ours, theirs := madtoolSA(t, s, table.name), saqueryRecords(t, s, table.query)
			if len(ours) != table.count || len(theirs) != table.count {
				t.Fatalf("madtool has %d records and saquery %d, want %d", len(ours), len(theirs), table.count)
			}
			for pair := range strings.SplitSeq(table.fields, ",") {
				names := strings.Split(strings.TrimSpace(pair), "=")
				for i := range ours {
					got, want := ours[i].packed(names[len(names)-1]), theirs[i].packed(names[0])
					if got != want || strings.HasPrefix(got, "missing") {
						t.Errorf("record %d, %s: madtool has %s, saquery %s", i, names[0], got, want)
						break
					}
				}
			}
		})
	}
}

func TestSAFiltersOnOpenSM(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM("--lmc", "2")
	base := madtoolSA(t, s, "nodes", "-w", "description=node00005")[0]["lid"]
	lid, _ := strconv.Atoi(base)
	last := strconv.Itoa(lid + 3)
	for _, c := range []struct {
		query        string
		count        int
		field, value string
	}{
		{"nodes -w lid=" + last, 1, "lid", base},
		{"ports -w lid=" + last, 1, "name", "node00005"},
		{"links -w to_lid=" + last, 1, "to_name", "node00005"},
		{"paths node00000 " + last, 4, "dlid", last},
		{"paths node00000 NODE00005", 16, "dst_name", "node00005"},
		{"paths node00000 node00005 -w numb_path=1", 1, "src_name", "node00000"},
		{"paths leaf0-0 leaf1-0 -w service_id=0x1234 -w qos_class=1 -w traffic_class=2 -w hop_limit=3 -w flow_label=4 -w reversible=false", 1, "dst_name", "leaf1-0"},
		{"paths leaf0-0 leaf1-0 -w pkey=0x7fff", 1, "pkey", "0x7fff"},
		{"paths leaf0-0 leaf1-0 -w mtu_selector=less -w mtu=1024", 1, "mtu", "512"},
		{"switches -w linear_fdb_cap=1", 0, "", ""}, // OpenSM ignores this mask bit
	} {
		records := madtoolSA(t, s, strings.Fields(c.query)...)
		if len(records) != c.count || slices.ContainsFunc(records, func(r textRecord) bool { return r[c.field] != c.value }) {
			t.Errorf("%s: want %d records with %s=%s, got %d: %v", c.query, c.count, c.field, c.value, len(records), records)
		}
	}
}

func wantFailure(t *testing.T, result lab.Result, cause string) {
	t.Helper()
	if result.ExitCode != 1 || result.Stdout != "" || !regexp.MustCompile(cause).MatchString(result.Stderr) {
		t.Errorf("want exit 1, no output and an error that matches %q, got %+v", cause, result)
	}
}

func TestSATableCutByPlainIbsimIsAnError(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSMWith(lab.OpenSMConfig{Plain: true})
	for _, table := range []string{"nodes", "links", "paths"} {
		wantFailure(t, runMadtool(t, s, "sa", table, "-o", "json", "-t", "200ms"), "RMPP")
	}
}

func TestSAWrongKeyIsNamedFirst(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM()
	result := runMadtool(t, s, "sa", "nodes", "--sm-key", "0xbad5ec", "-t", "100", "--retries", "1")
	wantFailure(t, result, "silent when the SM_Key is wrong.*overloaded")
	if strings.Contains(result.Stderr, "bad5ec") {
		t.Errorf("the error shows the key: %s", result.Stderr)
	}
	if got := len(madtoolSA(t, s, "nodes", "--sm-key", "1")); got != 20 {
		t.Errorf("the right key gives %d nodes, want 20", got)
	}
}

func TestSAUnderAnotherSubnetPrefix(t *testing.T) {
	config := filepath.Join(t.TempDir(), "opensm.conf")
	if err := os.WriteFile(config, []byte("subnet_prefix 0xfec0000000001234\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM("-F", config)
	const gid, linkLocal = "fec0::1234:0:0:10:3", "fe80::10:3"
	for _, args := range [][]string{{"node00001"}, {gid}, {linkLocal}, {"-w", "dgid=" + linkLocal}} {
		paths := madtoolSA(t, s, append([]string{"paths", "node00000"}, args...)...)
		if len(paths) != 1 || paths[0]["dgid"] != gid {
			t.Errorf("paths to %s: %v", args, paths)
		}
	}
}
