//go:build interop

package umad

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
)

// cNames gives the C name of each named field of the structs that the kernel reads.
var cNames = map[string]string{
	"agent": "id", "status": "status", "timeoutMS": "timeout_ms", "retries": "retries", "length": "length",
	"qpn": "qpn", "qkey": "qkey", "lid": "lid", "sl": "sl", "pathBits": "path_bits", "hasGRH": "grh_present",
	"gidIndex": "gid_index", "hopLimit": "hop_limit", "trafficClass": "traffic_class", "gid": "gid",
	"flowLabel": "flow_label", "pkeyIndex": "pkey_index",
	"id": "id", "class": "mgmt_class", "version": "mgmt_class_version", "flags": "flags",
	"methods": "method_mask", "oui": "oui", "rmppVersion": "rmpp_version",
}

// The C compiler checks each of our figures, as a static assertion.
func TestABIAgreesWithTheCHeader(t *testing.T) {
	lab.Need(t, "gcc", "/usr/include/rdma/ib_user_mad.h")
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include <rdma/ib_user_mad.h>\n")
	assert := func(expression string, ours any) {
		fmt.Fprintf(&source, "_Static_assert(%s == %v, \"umad has %[2]v for %[1]s\");\n", expression, ours)
	}
	for name, ours := range map[string]reflect.Type{
		"struct ib_user_mad_hdr": reflect.TypeFor[header](), "struct ib_user_mad_reg_req2": reflect.TypeFor[registration](),
	} {
		assert("sizeof("+name+")", ours.Size())
		for field := range ours.Fields() {
			if field.Name != "_" {
				assert(fmt.Sprintf("offsetof(%s, %s)", name, cNames[field.Name]), field.Offset)
				assert(fmt.Sprintf("sizeof(((%s *)0)->%s)", name, cNames[field.Name]), field.Type.Size())
			}
		}
	}
	data, _ := reflect.TypeFor[frame]().FieldByName("data")
	assert("offsetof(struct ib_user_mad, data)", data.Offset)
	assert("IB_USER_MAD_ABI_VERSION", abiVersion)
	assert("IB_USER_MAD_REGISTER_AGENT2", ioctlRegister.code())
	assert("IB_USER_MAD_UNREGISTER_AGENT", ioctlUnregister.code())
	assert("IB_USER_MAD_ENABLE_PKEY", ioctlEnablePKey.code())

	gcc := lab.Command(t, "gcc", "-fsyntax-only", "-x", "c", "-")
	gcc.Stdin = strings.NewReader(source.String())
	if result := lab.Run(t, gcc); result.ExitCode != 0 {
		t.Error(result.Stderr)
	}
}
