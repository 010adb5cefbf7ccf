package saquery

import "github.com/madstack/madstack/mad/wire"

// The names of bits, lowest first.
var (
	widths         = []string{"1X", "4X", "8X", "12X", "2X"}
	speeds         = []string{"2.5 Gbps", "5.0 Gbps", "10.0 Gbps"}
	extendedSpeeds = []string{"14.0625 Gbps", "25.78125 Gbps", "53.125 Gbps", "106.25 Gbps"}

	capabilityNames = []string{
		1: "IsSM", "IsNoticeSupported", "IsTrapSupported", "IsOptionalIPDSupported",
		"IsAutomaticMigrationSupported", "IsSLMappingSupported", "IsMKeyNVRAM", "IsPKeyNVRAM",
		"IsLedInfoSupported", "IsSMdisabled", "IsSystemImageGUIDsupported", "IsPkeySwitchExternalPortTrapSupported",
		14: "IsExtendedSpeedsSupported", "IsCapabilityMask2Supported", "IsCommunicatonManagementSupported",
		"IsSNMPTunnelingSupported", "IsReinitSupported", "IsDeviceManagementSupported", "IsVendorClassSupported",
		"IsDRNoticeSupported", "IsCapabilityMaskNoticeSupported", "IsBootManagementSupported",
		"IsLinkRoundTripLatencySupported", "IsClientRegistrationSupported", "IsOtherLocalChangesNoticeSupported",
		"IsLinkSpeedWidthPairsTableSupported", "IsVendorSpecificMadsTableSupported",
		"IsMcastPkeyTrapSuppressionSupported", "IsMulticastFDBTopSupported", "IsHierarchyInfoSupported",
	}
	capability2Names = []string{
		"IsSetNodeDescriptionSupported", "IsPortInfoExtendedSupported", "IsVirtualizationSupported",
		"IsSwitchPortStateTableSupported", "IsLinkWidth2xSupported", "IsLinkSpeedHDRSupported",
		"IsMKeyProtectBitsExtSupported", "IsEnhancedTrap128Supported", "IsPartitionTopSupported",
		"IsEnhancedQoSArbiterSupported", "IsLinkSpeedNDRSupported",
	}
)

func extendedSpeedChoices(set int) string {
	const disabled = 30 // too wide for the supported speeds, so only ever the enabled ones
	switch set {
	case 0:
		return "0"
	case disabled:
		return "Extended link speeds disabled"
	}
	return choices(set, extendedSpeeds)
}

func (look) managerPort() dump {
	return newPage(new(wire.PortInfoRecord), "PortInfoRecord dump:\n", 24).lines([]line{
		{"EndPortLid", "lid", decimal},
		{"PortNum", "port", decimal},
		{"base_lid", "base_lid", decimal},
		{"master_sm_base_lid", "sm_lid", decimal},
		{"capability_mask", "capability_mask", upper},
	}).dump()
}

func (l look) port() dump {
	p := newPage(new(wire.PortInfoRecord), "PortInfoRecord dump:\n\tRID\n", 24).lines([]line{
		{"EndPortLid", "lid", decimal},
		{"PortNum", "port", decimal},
		{"Options", "options", lower},
	}).write("\tPortInfo dump:\n")
	p.column = 33
	mtu := named("?", "", "256", "512", "1024", "2048", "4096")
	lanes := func(none string) style { return named("?", none, "VL0", "VL0-1", "VL0-3", "VL0-7", "VL0-14") }
	speedChoices := standardChoices(speeds, 1, 3, 5, 7)
	return p.lines([]line{
		{"Mkey:", "m_key", l.secret(hexBytes)},
		{"GidPrefix:", "gid_prefix", hexBytes},
		{"Lid:", "base_lid", decimal},
		{"SMLid:", "sm_lid", decimal},
		{"CapMask:", "capability_mask", capabilities(capabilityNames)},
		{"DiagCode:", "diag_code", hexBytes},
		{"MkeyLeasePeriod:", "m_key_lease_period", decimal},
		{"LocalPort:", "local_port", decimal},
		{"LinkWidthEnabled:", "link_width_enabled", worded(func(set int) string { return choices(set, widths) })},
		{"LinkWidthSupported:", "link_width_supported", standardChoices(widths, 1, 3, 7, 11, 15, 17, 19, 23, 27, 31)},
		{"LinkWidthActive:", "link_width_active", oneOf("", widths)},
		{"LinkSpeedSupported:", "link_speed_supported", speedChoices},
		{"LinkState:", "state", named("?", "NoChange", "Down", "Initialize", "Armed", "Active")},
		{"PhysLinkState:", "phys_state", named("?", "NoChange", "Sleep", "Polling", "Disabled",
			"PortConfigurationTraining", "LinkUp", "LinkErrorRecovery", "PhyTest")},
		{"LinkDownDefState:", "link_down_default_state", named("?", "NoChange", "Sleep", "Polling")},
		{"ProtectBits:", "m_key_protect_bits", decimal},
		{"LMC:", "lmc", decimal},
		{"LinkSpeedActive:", "link_speed_active", oneOf("Extended speed", speeds)},
		{"LinkSpeedEnabled:", "link_speed_enabled", speedChoices},
		{"NeighborMTU:", "neighbor_mtu", mtu},
		{"SMSL:", "sm_sl", decimal},
		{"VLCap:", "vl_cap", lanes("")},
		{"InitType:", "init_type", lowerHex(2)},
		{"VLHighLimit:", "vl_high_limit", decimal},
		{"VLArbHighCap:", "vl_arb_high_cap", decimal},
		{"VLArbLowCap:", "vl_arb_low_cap", decimal},
		{"InitReply:", "init_type_reply", lowerHex(2)},
		{"MtuCap:", "mtu_cap", mtu},
		{"VLStallCount:", "vl_stall_count", decimal},
		{"HoqLife:", "hoq_life", decimal},
		{"OperVLs:", "operational_vls", lanes("No change")},
		{"PartEnforceInb:", "partition_enforcement_inbound", decimal},
		{"PartEnforceOutb:", "partition_enforcement_outbound", decimal},
		{"FilterRawInb:", "filter_raw_inbound", decimal},
		{"FilterRawOutb:", "filter_raw_outbound", decimal},
		{"MkeyViolations:", "m_key_violations", decimal},
		{"PkeyViolations:", "pkey_violations", decimal},
		{"QkeyViolations:", "qkey_violations", decimal},
		{"GuidCap:", "guid_cap", decimal},
		{"ClientReregister:", "client_reregister", decimal},
		{"McastPkeyTrapSuppressionEnabled:", "multicast_pkey_trap_suppression", decimal},
		{"SubnetTimeout:", "subnet_timeout", decimal},
		{"RespTimeVal:", "resp_time", decimal},
		{"LocalPhysErr:", "local_phy_errors", decimal},
		{"OverrunErr:", "overrun_errors", decimal},
		{"MaxCreditHint:", "max_credit_hint", decimal},
		{"RoundTrip:", "link_round_trip_latency", decimal},
		{"CapabilityMask2:", "capability_mask2", capabilities(capability2Names)},
		{"LinkSpeedExtActive:", "link_speed_ext_active", oneOf("No Extended Speed", extendedSpeeds)},
		{"LinkSpeedExtSupported:", "link_speed_ext_supported", worded(extendedSpeedChoices)},
		{"LinkSpeedExtEnabled:", "link_speed_ext_enabled", worded(extendedSpeedChoices)},
	}).dump()
}
