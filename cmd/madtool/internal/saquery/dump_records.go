package saquery

import "github.com/madstack/madstack/mad/wire"

func (look) classPortInfo() dump {
	return newPage(new(wire.ClassPortInfo), "SA ClassPortInfo:\n", 25).lines([]line{
		{"Base version", "base_version", decimal},
		{"Class version", "class_version", decimal},
		{"Capability mask", "capability_mask", upperHex(4)},
		{"Capability mask 2", "capability_mask2", upperHex(8)},
		{"Response time value", "resp_time", upperHex(2)},
		{"Redirect GID", "redirect_gid", gid},
		{"Redirect TC/SL/FL", "redirect_traffic_class:32", upperHex(8)},
		{"Redirect LID", "redirect_lid", decimal},
		{"Redirect PKey", "redirect_pkey", upperHex(4)},
		{"Redirect QP", "redirect_qp", upperHex(8)},
		{"Redirect QKey", "redirect_qkey", upperHex(8)},
		{"Trap GID", "trap_gid", gid},
		{"Trap TC/SL/FL", "trap_traffic_class:32", upperHex(8)},
		{"Trap LID", "trap_lid", decimal},
		{"Trap PKey", "trap_pkey", upperHex(4)},
		{"Trap HL/QP", "trap_hop_limit:32", upperHex(8)},
		{"Trap QKey", "trap_qkey", upperHex(8)},
	}).dump()
}

func nodeTypeName(n int) string {
	if n > int(wire.NodeRouter) {
		n = 0
	}
	return [...]string{"UNKNOWN", "Channel Adapter", "Switch", "Router"}[n]
}

func (l look) node() dump {
	return newPage(new(wire.NodeRecord), "NodeRecord dump:\n", 24).lines([]line{
		{"lid", "lid", decimal},
		{"reserved", "16:16", upper},
		{"base_version", "base_version", upper},
		{"class_version", "class_version", upper},
		{"node_type", "node_type", worded(nodeTypeName)},
		{"num_ports", "num_ports", decimal},
		{"sys_guid", "system_image_guid", hexBytes},
		{"node_guid", "node_guid", hexBytes},
		{"port_guid", "port_guid", hexBytes},
		{"partition_cap", "partition_cap", upper},
		{"device_id", "device_id", upper},
		{"revision", "revision", upper},
		{"port_num", "local_port", decimal},
		{"vendor_id", "vendor_id", upper},
		{"NodeDescription", "description", l.nodeName},
	}).dump()
}

func (look) path() dump {
	return newPage(new(wire.PathRecord), "PathRecord dump:\n", 24).lines([]line{
		{"service_id", "service_id", hexBytes},
		{"dgid", "dgid", gid},
		{"sgid", "sgid", gid},
		{"dlid", "dlid", decimal},
		{"slid", "slid", decimal},
		{"hop_flow_raw", "raw_traffic:32", upper},
		{"tclass", "traffic_class", upper},
		{"num_path_revers", "reversible:8", upper},
		{"pkey", "pkey", upper},
		{"qos_class", "qos_class", upper},
		{"sl", "sl", upper},
		{"mtu", "mtu_selector:8", upper},
		{"rate", "rate_selector:8", upper},
		{"pkt_life", "lifetime_selector:8", upper},
		{"preference", "preference", upper},
		{"resv2", "464:48", upperHex(12)},
	}).dump()
}

func (look) link() dump {
	return newPage(new(wire.LinkRecord), "LinkRecord dump:\n", 27).lines([]line{
		{"FromLID", "from_lid", decimal},
		{"FromPort", "from_port", decimal},
		{"ToPort", "to_port", decimal},
		{"ToLID", "to_lid", decimal},
	}).dump()
}

func (look) membership() dump {
	return newPage(new(wire.MCMemberRecord), "MCMember Record dump:\n", 24).lines([]line{
		{"MGID", "mgid", gid},
		{"PortGid", "port_gid", gid},
		{"qkey", "qkey", lower},
		{"mlid", "mlid", lower},
		{"mtu", "mtu_selector:8", lower},
		{"TClass", "traffic_class", lower},
		{"pkey", "pkey", lower},
		{"rate", "rate_selector:8", lower},
		{"pkt_life", "lifetime_selector:8", lower},
		{"SL", "sl", lower},
		{"FlowLabel", "flow_label", lower},
		{"HopLimit", "hop_limit", lower},
		{"Scope", "scope", lower},
		{"JoinState", "join_state", lower},
		{"ProxyJoin", "proxy_join:8", proxyJoin},
	}).dump()
}

func (look) group() dump {
	return newPage(new(wire.MCMemberRecord), "MCMemberRecord group dump:\n", 24).lines([]line{
		{"MGID", "mgid", gid},
		{"Mlid", "mlid", upper},
		{"Mtu", "mtu_selector:8", upper},
		{"pkey", "pkey", upper},
		{"Rate", "rate_selector:8", upper},
		{"SL", "sl", upper},
	}).dump()
}

func member(names portNames) dump {
	return newPage(new(wire.MCMemberRecord), "MCMemberRecord member dump:\n", 24).lines([]line{
		{"MGID", "mgid", gid},
		{"Mlid", "mlid", upper},
		{"PortGid", "port_gid", gid},
		{"ScopeState", "scope:8", upper},
		{"ProxyJoin", "proxy_join:8", proxyJoin},
		{"NodeDescription", "port_gid", names.ofGID},
	}).dump()
}

func memberPort(names portNames) dump {
	p := newPage(new(wire.MCMemberRecord), "", 24)
	port := locate(p.record, "port_gid")
	return p.label("PortGid").value(port, gid).write(" (").value(port, names.ofGID).write(")\n").dump()
}

func (l look) service() dump {
	return newPage(new(wire.ServiceRecord), "ServiceRecord dump:\n", 24).lines([]line{
		{"ServiceID", "id", hexBytes},
		{"ServiceGID", "gid", gid},
		{"ServiceP_Key", "pkey", upper},
		{"ServiceLease", "lease", upper},
		{"ServiceKey", "key", l.secret(hexBytes)},
		{"ServiceName", "name", graphicText},
	}).
		list("ServiceData8.", 1, "data8", 16, upper).
		list("ServiceData16.", 1, "data16", 8, upper).
		list("ServiceData32.", 1, "data32", 4, upper).
		list("ServiceData64.", 1, "data64", 2, hexBytes).
		dump()
}

func (l look) subscription() dump {
	variant := func(trap line, producer string) dump {
		return newPage(new(wire.InformInfoRecord), "InformInfoRecord dump:\n", 24).lines([]line{
			{label: "RID"},
			{"SubscriberGID", "subscriber_gid", gid},
			{"SubscriberEnum", "enum", upper},
			{label: "InformInfo dump:"},
			{"gid", "gid", gid},
			{"lid_range_begin", "lid_range_begin", decimal},
			{"lid_range_end", "lid_range_end", decimal},
			{"is_generic", "is_generic", upper},
			{"subscribe", "subscribe", upper},
			{"trap_type", "type", upper},
			trap,
			{"qpn", "qpn", l.secret(upperHex(6))},
			{"resp_time_val", "resp_time", upper},
			{producer, "producer", upperHex(6)},
		}).dump()
	}
	generic := variant(line{"trap_num", "trap", decimal}, "node_type")
	vendor := variant(line{"dev_id", "trap", upper}, "vendor_id")
	isGeneric := locate(new(wire.InformInfoRecord), "is_generic")
	return func(dst, record []byte) []byte {
		if isGeneric.number(record) != 0 {
			return generic(dst, record)
		}
		return vendor(dst, record)
	}
}

func (look) manager() dump {
	return newPage(new(wire.SMInfoRecord), "SMInfoRecord dump:\n", 22).lines([]line{
		{label: "RID"},
		{"LID", "lid", decimal},
		{label: "SMInfo dump:"},
		{"GUID", "guid", hexBytes},
		{"SM_Key", "sm_key", hexBytes},
		{"ActCount", "activity_count", decimal},
		{"Priority", "priority", decimal},
		{"SMState", "state", decimal},
	}).dump()
}

func (l look) switchInfo() dump {
	p := newPage(new(wire.SwitchInfoRecord), "SwitchInfoRecord dump:\n", 40).lines([]line{
		{label: "RID"},
		{"LID", "lid", decimal},
		{label: "SwitchInfo dump:"},
		{"LinearFDBCap", "linear_fdb_cap", upper},
		{"RandomFDBCap", "random_fdb_cap", upper},
		{"MulticastFDBCap", "multicast_fdb_cap", upper},
		{"LinearFDBTop", "linear_fdb_top", upper},
		{"DefaultPort", "default_port", decimal},
		{"DefaultMulticastPrimaryPort", "default_multicast_primary_port", decimal},
		{"DefaultMulticastNotPrimaryPort", "default_multicast_not_primary_port", decimal},
		{"LifeTimeValue/PortStateChange/OpSL2VL", "lifetime:8", upper},
		{"LIDsPerPort", "lids_per_port", upper},
		{"PartitionEnforcementCap", "partition_enforcement_cap", upper},
		{"flags", "inbound_enforcement_cap:8", upper},
	})
	if l.multicastTop {
		p.lines([]line{{"MulticastFDBTop", "multicast_fdb_top", upper}})
	}
	return p.dump()
}
