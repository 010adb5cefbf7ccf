//go:build interop

package rdmacm

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/qp1/cm"
)

var cStructs = map[string]reflect.Type{
	"rdma_ucm_cmd_hdr": reflect.TypeFor[header](), "rdma_ucm_create_id": reflect.TypeFor[createID](),
	"rdma_ucm_destroy_id": reflect.TypeFor[destroyID](), "rdma_ucm_migrate_id": reflect.TypeFor[migrateID](),
	"rdma_ucm_bind": reflect.TypeFor[bind](), "rdma_ucm_listen": reflect.TypeFor[listen](),
	"rdma_ucm_resolve_addr": reflect.TypeFor[resolveAddr](), "rdma_ucm_resolve_route": reflect.TypeFor[resolveRoute](),
	"rdma_ucm_query": reflect.TypeFor[query](), "rdma_ucm_query_addr_resp": reflect.TypeFor[queryAddrResp](),
	"rdma_ucm_conn_param": reflect.TypeFor[connParam](), "rdma_ucm_connect": reflect.TypeFor[connect](),
	"rdma_ucm_accept": reflect.TypeFor[accept](), "rdma_ucm_reject": reflect.TypeFor[reject](),
	"rdma_ucm_disconnect": reflect.TypeFor[disconnect](), "rdma_ucm_init_qp_attr": reflect.TypeFor[initQPAttr](),
	"rdma_ucm_get_event": reflect.TypeFor[getEvent](), "rdma_ucm_event_resp": reflect.TypeFor[event](),
	"ib_uverbs_global_route": reflect.TypeFor[globalRoute](), "ib_uverbs_ah_attr": reflect.TypeFor[ahAttr](),
	"ib_uverbs_qp_attr": reflect.TypeFor[qpAttr](),
}

var cValues = map[string]any{
	"RDMA_USER_CM_CMD_CREATE_ID": cmdCreateID, "RDMA_USER_CM_CMD_DESTROY_ID": cmdDestroyID,
	"RDMA_USER_CM_CMD_RESOLVE_ROUTE": cmdResolveRoute, "RDMA_USER_CM_CMD_CONNECT": cmdConnect,
	"RDMA_USER_CM_CMD_LISTEN": cmdListen, "RDMA_USER_CM_CMD_ACCEPT": cmdAccept, "RDMA_USER_CM_CMD_REJECT": cmdReject,
	"RDMA_USER_CM_CMD_DISCONNECT": cmdDisconnect, "RDMA_USER_CM_CMD_INIT_QP_ATTR": cmdInitQPAttr,
	"RDMA_USER_CM_CMD_GET_EVENT": cmdGetEvent, "RDMA_USER_CM_CMD_MIGRATE_ID": cmdMigrateID,
	"RDMA_USER_CM_CMD_QUERY": cmdQuery, "RDMA_USER_CM_CMD_BIND": cmdBind, "RDMA_USER_CM_CMD_RESOLVE_ADDR": cmdResolveAddr,
	"RDMA_USER_CM_QUERY_ADDR": queryAddr, "RDMA_USER_CM_QUERY_GID": queryGID, "RDMA_PS_TCP": uint16(cm.SpaceTCP),
	"sizeof(struct rdma_ucm_create_id_resp)": reflect.TypeFor[handle]().Size(),
}

// The kernel exports no header with these. The libraries pass them through unchanged.
var libraryValues = map[string]any{
	"IBV_QPT_RC": qpTypeRC, "IBV_QPS_INIT": stateInit, "IBV_QPS_RTR": stateRTR, "IBV_QPS_RTS": stateRTS,
	"AF_INET": familyIPv4, "AF_INET6": familyIPv6, "sizeof(struct sockaddr_in)": sizeIPv4, "sizeof(struct sockaddr_in6)": sizeIPv6,
	"RDMA_CM_EVENT_ADDR_RESOLVED": eventAddrResolved, "RDMA_CM_EVENT_ADDR_ERROR": eventAddrError,
	"RDMA_CM_EVENT_ROUTE_RESOLVED": eventRouteResolved, "RDMA_CM_EVENT_ROUTE_ERROR": eventRouteError,
	"RDMA_CM_EVENT_CONNECT_REQUEST": eventConnectRequest, "RDMA_CM_EVENT_CONNECT_RESPONSE": eventConnectResponse,
	"RDMA_CM_EVENT_CONNECT_ERROR": eventConnectError, "RDMA_CM_EVENT_UNREACHABLE": eventUnreachable,
	"RDMA_CM_EVENT_REJECTED": eventRejected, "RDMA_CM_EVENT_ESTABLISHED": eventEstablished,
	"RDMA_CM_EVENT_DISCONNECTED": eventDisconnected, "RDMA_CM_EVENT_DEVICE_REMOVAL": eventDeviceRemoval,
	"RDMA_CM_EVENT_MULTICAST_JOIN": eventMulticastJoin, "RDMA_CM_EVENT_MULTICAST_ERROR": eventMulticastError,
	"RDMA_CM_EVENT_ADDR_CHANGE": eventAddrChange, "RDMA_CM_EVENT_TIMEWAIT_EXIT": eventTimewaitExit,
}

// cName turns destQPNum into dest_qp_num.
func cName(field string) string {
	if field == "param" {
		return "param.conn"
	}
	field = strings.ReplaceAll(field, "QPNum", "QpNum")
	return strings.ToLower(wordStart.ReplaceAllString(field, "${1}_$2"))
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// The C compiler checks each of our figures, as a static assertion.
func TestABIAgreesWithTheCHeaders(t *testing.T) {
	lab.Need(t, "gcc", "/usr/include/rdma/rdma_user_cm.h", "/usr/include/rdma/rdma_cma.h")
	values := maps.Clone(cValues)
	for name, ours := range cStructs {
		values["sizeof(struct "+name+")"] = ours.Size()
		for field := range ours.Fields() {
			if field.Name != "_" {
				values[fmt.Sprintf("offsetof(struct %s, %s)", name, cName(field.Name))] = field.Offset
				values[fmt.Sprintf("sizeof(((struct %s *)0)->%s)", name, cName(field.Name))] = field.Type.Size()
			}
		}
	}
	for header, values := range map[string]map[string]any{"rdma_user_cm.h": values, "rdma_cma.h": libraryValues} {
		var source strings.Builder
		fmt.Fprintf(&source, "#include <stddef.h>\n#include <rdma/%s>\n", header)
		for expression, ours := range values {
			fmt.Fprintf(&source, "_Static_assert(%s == %v, \"rdmacm has %[2]v for %[1]s\");\n", expression, ours)
		}
		gcc := lab.Command(t, "gcc", "-fsyntax-only", "-x", "c", "-")
		gcc.Stdin = strings.NewReader(source.String())
		if result := lab.Run(t, gcc); result.ExitCode != 0 {
			t.Error(result.Stderr)
		}
	}
}
