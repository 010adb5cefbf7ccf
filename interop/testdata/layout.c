// Prints where OpenSM's headers and libibmad's field table put each field of
// package wire, one fact to a line:
//
//	bits ATTRIBUTE FIELD OFFSET WIDTH
//	mask ATTRIBUTE FIELD MASK 0
//	nest RECORD ATTRIBUTE OFFSET 0
//	id   ATTRIBUTE - ID 0
#include <endian.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <infiniband/mad.h>
// Second, because its macros have the names of mad.h's enumerators.
#include <iba/ib_types.h>

static const char *attribute;

static void fact(const char *kind, const char *field, unsigned long long a, int b)
{
	printf("%s %s %s %llu %d\n", kind, attribute, field, a, b);
}

// PROBE finds a field by setting each bit of the struct at p in turn, and
// seeing which ones make the expression true.
#define PROBE(field, expression) do { \
	int first = 0, width = 0; \
	for (int at = 8 * sizeof *p - 1; at >= 0; at--) { \
		memset(p, 0, sizeof *p); \
		((uint8_t *)p)[at / 8] = 0x80 >> at % 8; \
		if (expression) \
			first = at, width++; \
	} \
	fact("bits", field, first, width); \
} while (0)

#define ATTRIBUTE(name, type) attribute = #name; for (type value, *p = &value; p; p = NULL)
#define OFFSET(member) (8 * ((char *)&p->member - (char *)p))
#define MEMBER(field, member) fact("bits", #field, OFFSET(member), 8 * sizeof p->member)
#define GETTER(field, getter) PROBE(#field, getter(p))
#define NEST(name, member) fact("nest", #name, OFFSET(member), 0)
#define MASK(field, mask) fact("mask", #field, be64toh(mask), 0)
#define ID(name, id) (attribute = #name, fact("id", "-", be16toh(IB_MAD_ATTR_##id), 0))
#define DETAIL(field, member) \
	fact("bits", #field, OFFSET(data_details.member) - OFFSET(data_details), 8 * sizeof p->data_details.member)

static int mad_field_is_set(uint8_t *encoded, enum MAD_FIELDS field)
{
	uint64_t value[8] = {0}, zero[8] = {0};
	mad_decode_field(encoded, field, value);
	return memcmp(value, zero, sizeof value) != 0;
}

// table probes consecutive entries of libibmad's table, which names lists.
static void table(const char *name, enum MAD_FIELDS field, const char *names)
{
	uint8_t encoded[IB_MAD_SIZE], (*p)[IB_MAD_SIZE] = &encoded;
	char word[64];
	attribute = name;
	for (int n; sscanf(names, "%63s%n", word, &n) == 1; names += n, field++)
		PROBE(word, mad_field_is_set(encoded, field));
}

static void libibmad_fields(void)
{
	table("PortInfo", IB_PORT_FIRST_F,
		"m_key gid_prefix base_lid sm_lid capability_mask diag_code m_key_lease_period local_port "
		"link_width_enabled link_width_supported link_width_active link_speed_supported state phys_state "
		"link_down_default_state m_key_protect_bits lmc link_speed_active link_speed_enabled "
		"neighbor_mtu sm_sl vl_cap init_type vl_high_limit vl_arb_high_cap vl_arb_low_cap "
		"init_type_reply mtu_cap vl_stall_count hoq_life operational_vls partition_enforcement_inbound "
		"partition_enforcement_outbound filter_raw_inbound filter_raw_outbound m_key_violations "
		"pkey_violations qkey_violations guid_cap client_reregister multicast_pkey_trap_suppression "
		"subnet_timeout resp_time local_phy_errors overrun_errors max_credit_hint "
		"link_round_trip_latency");
	table("PortInfo", IB_PORT_CAPMASK2_F,
		"capability_mask2 link_speed_ext_active link_speed_ext_supported link_speed_ext_enabled");
	table("NodeInfo", IB_NODE_FIRST_F,
		"base_version class_version node_type num_ports system_image_guid node_guid port_guid "
		"partition_cap device_id revision local_port vendor_id");
	table("NodeDescription", IB_NODE_DESC_F, "description");
	table("SwitchInfo", IB_SW_FIRST_F,
		"linear_fdb_cap random_fdb_cap multicast_fdb_cap linear_fdb_top default_port "
		"default_multicast_primary_port default_multicast_not_primary_port lifetime port_state_change "
		"optimized_sl_to_vl lids_per_port partition_enforcement_cap inbound_enforcement_cap "
		"outbound_enforcement_cap filter_raw_inbound_cap filter_raw_outbound_cap enhanced_port0 "
		"multicast_fdb_top");
	table("LinearFT", IB_LINEAR_FORW_TBL_F, "ports");
	table("MulticastFT", IB_MULTICAST_FORW_TBL_F, "port_masks");
	table("SMInfo", IB_SMINFO_GUID_F, "guid sm_key activity_count priority state");
	table("PortInfoExtended", IB_PORT_EXT_FIRST_F,
		"capability_mask fec_mode_active fdr_fec_mode_supported fdr_fec_mode_enabled "
		"edr_fec_mode_supported edr_fec_mode_enabled");
	table("MellanoxPortInfo", IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F,
		"state_change_enable link_speed_supported link_speed_enabled link_speed_active");
	table("Notice", IB_NOTICE_IS_GENERIC_F,
		"is_generic type producer trap issuer_lid toggle count");
	table("ClassPortInfo", IB_CPI_BASEVER_F,
		"base_version class_version capability_mask capability_mask2 resp_time redirect_gid "
		"redirect_traffic_class redirect_sl redirect_flow_label redirect_lid redirect_pkey redirect_qp "
		"redirect_qkey trap_gid trap_traffic_class trap_sl trap_flow_label trap_lid trap_pkey "
		"trap_hop_limit trap_qp trap_qkey");
	table("MCMemberRecord", IB_SA_MCM_MGID_F,
		"mgid port_gid qkey mlid sl mtu rate traffic_class pkey flow_label join_state proxy_join");
}

static void attributes(void)
{
	ATTRIBUTE(GUIDInfo, ib_guid_info_t) {
		MEMBER(guids, guid);
	}
	ATTRIBUTE(PKeyTable, ib_pkey_table_t) {
		MEMBER(pkeys, pkey_entry);
	}
	ATTRIBUTE(SLToVLTable, ib_slvl_table_t) {
		PROBE("vls[0]", ib_slvl_table_get(p, 0));
		PROBE("vls[15]", ib_slvl_table_get(p, 15));
	}
	ATTRIBUTE(VLArbTable, ib_vl_arb_table_t) {
		PROBE("vls[31]", p->vl_entry[31].vl & 0xf);
		PROBE("weights[31]", p->vl_entry[31].weight);
	}
	ATTRIBUTE(PortInfoExtended, ib_port_info_ext_t) {
		MEMBER(hdr_fec_mode_supported, hdr_fec_mode_sup); MEMBER(hdr_fec_mode_enabled, hdr_fec_mode_enable);
	}
	ATTRIBUTE(Notice, ib_mad_notice_attr_t) {
		MEMBER(data, data_details.raw_data); MEMBER(issuer_gid, issuer_gid);
	}
	ATTRIBUTE(GIDDetails, ib_mad_notice_attr_t) {
		DETAIL(gid, ntc_64_67.gid);
	}
	ATTRIBUTE(LinkStateDetails, ib_mad_notice_attr_t) {
		DETAIL(lid, ntc_128.sw_lid);
	}
	ATTRIBUTE(PortErrorDetails, ib_mad_notice_attr_t) {
		DETAIL(lid, ntc_129_131.lid); DETAIL(port, ntc_129_131.port_num);
	}
	ATTRIBUTE(LocalChangeDetails, ib_mad_notice_attr_t) {
		DETAIL(lid, ntc_144.lid); DETAIL(capability_mask, ntc_144.new_cap_mask);
		DETAIL(change_flags, ntc_144.change_flgs); DETAIL(capability_mask2, ntc_144.cap_mask2);
		fact("bits", "other_changes", OFFSET(data_details.ntc_144.local_changes) - OFFSET(data_details) + 7, 1);
	}
	ATTRIBUTE(SystemImageDetails, ib_mad_notice_attr_t) {
		DETAIL(lid, ntc_145.lid); DETAIL(system_image_guid, ntc_145.new_sys_guid);
	}
	ATTRIBUTE(InformInfo, ib_inform_info_t) {
		MEMBER(gid, gid); MEMBER(lid_range_begin, lid_range_begin); MEMBER(lid_range_end, lid_range_end);
		MEMBER(is_generic, is_generic); MEMBER(subscribe, subscribe); MEMBER(type, trap_type);
		MEMBER(trap, g_or_v.generic.trap_num); GETTER(producer, ib_inform_info_get_prod_type);
		ib_net32_t qpn;
		uint8_t time;
		PROBE("qpn", (ib_inform_info_get_qpn_resp_time(p->g_or_v.generic.qpn_resp_time_val, &qpn, &time), qpn));
		PROBE("resp_time", (ib_inform_info_get_qpn_resp_time(p->g_or_v.generic.qpn_resp_time_val, &qpn, &time), time));
	}
	ATTRIBUTE(SAHeader, ib_sa_mad_t) {
		MEMBER(sm_key, sm_key); MEMBER(attribute_offset, attr_offset); MEMBER(component_mask, comp_mask);
	}
}

static void records(void)
{
	ATTRIBUTE(NodeRecord, ib_node_record_t) {
		MEMBER(lid, lid); NEST(NodeInfo, node_info); MEMBER(description, node_desc);
		MASK(lid, IB_NR_COMPMASK_LID); MASK(base_version, IB_NR_COMPMASK_BASEVERSION);
		MASK(class_version, IB_NR_COMPMASK_CLASSVERSION); MASK(node_type, IB_NR_COMPMASK_NODETYPE);
		MASK(num_ports, IB_NR_COMPMASK_NUMPORTS); MASK(system_image_guid, IB_NR_COMPMASK_SYSIMAGEGUID);
		MASK(node_guid, IB_NR_COMPMASK_NODEGUID); MASK(port_guid, IB_NR_COMPMASK_PORTGUID);
		MASK(partition_cap, IB_NR_COMPMASK_PARTCAP); MASK(device_id, IB_NR_COMPMASK_DEVID);
		MASK(revision, IB_NR_COMPMASK_REV); MASK(local_port, IB_NR_COMPMASK_PORTNUM);
		MASK(vendor_id, IB_NR_COMPMASK_VENDID); MASK(description, IB_NR_COMPMASK_NODEDESC);
	}
	ATTRIBUTE(PortInfoRecord, ib_portinfo_record_t) {
		MEMBER(lid, lid); MEMBER(port, port_num); MEMBER(options, options); NEST(PortInfo, port_info);
		MASK(lid, IB_PIR_COMPMASK_LID); MASK(port, IB_PIR_COMPMASK_PORTNUM);
		MASK(options, IB_PIR_COMPMASK_OPTIONS); MASK(m_key, IB_PIR_COMPMASK_MKEY);
		MASK(gid_prefix, IB_PIR_COMPMASK_GIDPRE); MASK(base_lid, IB_PIR_COMPMASK_BASELID);
		MASK(sm_lid, IB_PIR_COMPMASK_SMLID); MASK(capability_mask, IB_PIR_COMPMASK_CAPMASK);
		MASK(diag_code, IB_PIR_COMPMASK_DIAGCODE); MASK(m_key_lease_period, IB_PIR_COMPMASK_MKEYLEASEPRD);
		MASK(local_port, IB_PIR_COMPMASK_LOCALPORTNUM);
		MASK(link_width_enabled, IB_PIR_COMPMASK_LINKWIDTHENABLED);
		MASK(link_width_supported, IB_PIR_COMPMASK_LNKWIDTHSUPPORT);
		MASK(link_width_active, IB_PIR_COMPMASK_LNKWIDTHACTIVE);
		MASK(link_speed_supported, IB_PIR_COMPMASK_LNKSPEEDSUPPORT); MASK(state, IB_PIR_COMPMASK_PORTSTATE);
		MASK(phys_state, IB_PIR_COMPMASK_PORTPHYSTATE);
		MASK(link_down_default_state, IB_PIR_COMPMASK_LINKDWNDFLTSTATE);
		MASK(m_key_protect_bits, IB_PIR_COMPMASK_MKEYPROTBITS); MASK(lmc, IB_PIR_COMPMASK_LMC);
		MASK(link_speed_active, IB_PIR_COMPMASK_LINKSPEEDACTIVE);
		MASK(link_speed_enabled, IB_PIR_COMPMASK_LINKSPEEDENABLE);
		MASK(neighbor_mtu, IB_PIR_COMPMASK_NEIGHBORMTU); MASK(sm_sl, IB_PIR_COMPMASK_MASTERSMSL);
		MASK(vl_cap, IB_PIR_COMPMASK_VLCAP); MASK(init_type, IB_PIR_COMPMASK_INITTYPE);
		MASK(vl_high_limit, IB_PIR_COMPMASK_VLHIGHLIMIT);
		MASK(vl_arb_high_cap, IB_PIR_COMPMASK_VLARBHIGHCAP);
		MASK(vl_arb_low_cap, IB_PIR_COMPMASK_VLARBLOWCAP);
		MASK(init_type_reply, IB_PIR_COMPMASK_INITTYPEREPLY); MASK(mtu_cap, IB_PIR_COMPMASK_MTUCAP);
		MASK(vl_stall_count, IB_PIR_COMPMASK_VLSTALLCNT); MASK(hoq_life, IB_PIR_COMPMASK_HOQLIFE);
		MASK(operational_vls, IB_PIR_COMPMASK_OPVLS);
		MASK(partition_enforcement_inbound, IB_PIR_COMPMASK_PARENFIN);
		MASK(partition_enforcement_outbound, IB_PIR_COMPMASK_PARENFOUT);
		MASK(filter_raw_inbound, IB_PIR_COMPMASK_FILTERRAWIN);
		MASK(filter_raw_outbound, IB_PIR_COMPMASK_FILTERRAWOUT);
		MASK(m_key_violations, IB_PIR_COMPMASK_MKEYVIO); MASK(pkey_violations, IB_PIR_COMPMASK_PKEYVIO);
		MASK(qkey_violations, IB_PIR_COMPMASK_QKEYVIO); MASK(guid_cap, IB_PIR_COMPMASK_GUIDCAP);
		MASK(client_reregister, IB_PIR_COMPMASK_CLIENTREREG); MASK(subnet_timeout, IB_PIR_COMPMASK_SUBNTO);
		MASK(resp_time, IB_PIR_COMPMASK_RESPTIME); MASK(local_phy_errors, IB_PIR_COMPMASK_LOCALPHYERR);
		MASK(overrun_errors, IB_PIR_COMPMASK_OVERRUNERR);
		MASK(max_credit_hint, IB_PIR_COMPMASK_MAXCREDHINT);
		MASK(link_round_trip_latency, IB_PIR_COMPMASK_LINKRTLAT);
		MASK(capability_mask2, IB_PIR_COMPMASK_CAPMASK2);
		MASK(link_speed_ext_active, IB_PIR_COMPMASK_LINKSPDEXTACT);
		MASK(link_speed_ext_supported, IB_PIR_COMPMASK_LINKSPDEXTSUPP);
		MASK(link_speed_ext_enabled, IB_PIR_COMPMASK_LINKSPDEXTENAB);
	}
	ATTRIBUTE(SLToVLRecord, ib_slvl_table_record_t) {
		MEMBER(lid, lid); MEMBER(in_port, in_port_num); MEMBER(out_port, out_port_num);
		NEST(SLToVLTable, slvl_tbl);
		MASK(lid, IB_SLVL_COMPMASK_LID); MASK(in_port, IB_SLVL_COMPMASK_IN_PORT);
		MASK(out_port, IB_SLVL_COMPMASK_OUT_PORT);
	}
	ATTRIBUTE(SwitchInfoRecord, ib_switch_info_record_t) {
		MEMBER(lid, lid); NEST(SwitchInfo, switch_info);
		MASK(lid, IB_SWIR_COMPMASK_LID);
	}
	ATTRIBUTE(LinearFTRecord, ib_lft_record_t) {
		MEMBER(lid, lid); MEMBER(block, block_num); MEMBER(ports, lft);
		MASK(lid, IB_LFTR_COMPMASK_LID); MASK(block, IB_LFTR_COMPMASK_BLOCK);
	}
	ATTRIBUTE(MulticastFTRecord, ib_mft_record_t) {
		MEMBER(lid, lid); MEMBER(port_masks, mft);
		PROBE("position", be16toh(p->position_block_num) >> 12);
		PROBE("block", be16toh(p->position_block_num) & IB_MCAST_BLOCK_ID_MASK_HO);
		MASK(lid, IB_MFTR_COMPMASK_LID); MASK(position, IB_MFTR_COMPMASK_POSITION);
		MASK(block, IB_MFTR_COMPMASK_BLOCK);
	}
	ATTRIBUTE(SMInfoRecord, ib_sminfo_record_t) {
		MEMBER(lid, lid); NEST(SMInfo, sm_info);
		MASK(lid, IB_SMIR_COMPMASK_LID); MASK(guid, IB_SMIR_COMPMASK_GUID);
		MASK(sm_key, IB_SMIR_COMPMASK_SMKEY); MASK(activity_count, IB_SMIR_COMPMASK_ACTCOUNT);
		MASK(priority, IB_SMIR_COMPMASK_PRIORITY); MASK(state, IB_SMIR_COMPMASK_SMSTATE);
	}
	ATTRIBUTE(LinkRecord, ib_link_record_t) {
		MEMBER(from_lid, from_lid); MEMBER(from_port, from_port_num); MEMBER(to_port, to_port_num);
		MEMBER(to_lid, to_lid);
		MASK(from_lid, IB_LR_COMPMASK_FROM_LID); MASK(from_port, IB_LR_COMPMASK_FROM_PORT);
		MASK(to_port, IB_LR_COMPMASK_TO_PORT); MASK(to_lid, IB_LR_COMPMASK_TO_LID);
	}
	ATTRIBUTE(GUIDInfoRecord, ib_guidinfo_record_t) {
		MEMBER(lid, lid); MEMBER(block, block_num); NEST(GUIDInfo, guid_info);
		MASK(lid, IB_GIR_COMPMASK_LID); MASK(block, IB_GIR_COMPMASK_BLOCKNUM);
		MASK(guids[0], IB_GIR_COMPMASK_GID0); MASK(guids[1], IB_GIR_COMPMASK_GID1);
		MASK(guids[2], IB_GIR_COMPMASK_GID2); MASK(guids[3], IB_GIR_COMPMASK_GID3);
		MASK(guids[4], IB_GIR_COMPMASK_GID4); MASK(guids[5], IB_GIR_COMPMASK_GID5);
		MASK(guids[6], IB_GIR_COMPMASK_GID6); MASK(guids[7], IB_GIR_COMPMASK_GID7);
	}
	ATTRIBUTE(ServiceRecord, ib_service_record_t) {
		MEMBER(id, service_id); MEMBER(gid, service_gid); MEMBER(pkey, service_pkey);
		MEMBER(lease, service_lease); MEMBER(key, service_key); MEMBER(name, service_name);
		MEMBER(data8, service_data8); MEMBER(data16, service_data16); MEMBER(data32, service_data32);
		MEMBER(data64, service_data64);
		MASK(id, IB_SR_COMPMASK_SID); MASK(gid, IB_SR_COMPMASK_SGID); MASK(pkey, IB_SR_COMPMASK_SPKEY);
		MASK(lease, IB_SR_COMPMASK_SLEASE); MASK(key, IB_SR_COMPMASK_SKEY);
		MASK(name, IB_SR_COMPMASK_SNAME); MASK(data8[0], IB_SR_COMPMASK_SDATA8_0);
		MASK(data8[1], IB_SR_COMPMASK_SDATA8_1); MASK(data8[2], IB_SR_COMPMASK_SDATA8_2);
		MASK(data8[3], IB_SR_COMPMASK_SDATA8_3); MASK(data8[4], IB_SR_COMPMASK_SDATA8_4);
		MASK(data8[5], IB_SR_COMPMASK_SDATA8_5); MASK(data8[6], IB_SR_COMPMASK_SDATA8_6);
		MASK(data8[7], IB_SR_COMPMASK_SDATA8_7); MASK(data8[8], IB_SR_COMPMASK_SDATA8_8);
		MASK(data8[9], IB_SR_COMPMASK_SDATA8_9); MASK(data8[10], IB_SR_COMPMASK_SDATA8_10);
		MASK(data8[11], IB_SR_COMPMASK_SDATA8_11); MASK(data8[12], IB_SR_COMPMASK_SDATA8_12);
		MASK(data8[13], IB_SR_COMPMASK_SDATA8_13); MASK(data8[14], IB_SR_COMPMASK_SDATA8_14);
		MASK(data8[15], IB_SR_COMPMASK_SDATA8_15); MASK(data16[0], IB_SR_COMPMASK_SDATA16_0);
		MASK(data16[1], IB_SR_COMPMASK_SDATA16_1); MASK(data16[2], IB_SR_COMPMASK_SDATA16_2);
		MASK(data16[3], IB_SR_COMPMASK_SDATA16_3); MASK(data16[4], IB_SR_COMPMASK_SDATA16_4);
		MASK(data16[5], IB_SR_COMPMASK_SDATA16_5); MASK(data16[6], IB_SR_COMPMASK_SDATA16_6);
		MASK(data16[7], IB_SR_COMPMASK_SDATA16_7); MASK(data32[0], IB_SR_COMPMASK_SDATA32_0);
		MASK(data32[1], IB_SR_COMPMASK_SDATA32_1); MASK(data32[2], IB_SR_COMPMASK_SDATA32_2);
		MASK(data32[3], IB_SR_COMPMASK_SDATA32_3); MASK(data64[0], IB_SR_COMPMASK_SDATA64_0);
		MASK(data64[1], IB_SR_COMPMASK_SDATA64_1);
	}
	ATTRIBUTE(PKeyTableRecord, ib_pkey_table_record_t) {
		MEMBER(lid, lid); MEMBER(block, block_num); MEMBER(port, port_num); NEST(PKeyTable, pkey_tbl);
		MASK(lid, IB_PKEY_COMPMASK_LID); MASK(block, IB_PKEY_COMPMASK_BLOCK);
		MASK(port, IB_PKEY_COMPMASK_PORT);
	}
	ATTRIBUTE(PathRecord, ib_path_rec_t) {
		MEMBER(service_id, service_id); MEMBER(dgid, dgid); MEMBER(sgid, sgid); MEMBER(dlid, dlid);
		MEMBER(slid, slid); GETTER(flow_label, ib_path_rec_flow_lbl);
		GETTER(hop_limit, ib_path_rec_hop_limit); MEMBER(traffic_class, tclass); MEMBER(pkey, pkey);
		MEMBER(preference, preference); GETTER(numb_path, ib_path_rec_num_path);
		GETTER(qos_class, ib_path_rec_qos_class); GETTER(sl, ib_path_rec_sl); GETTER(mtu, ib_path_rec_mtu);
		GETTER(mtu_selector, ib_path_rec_mtu_sel); GETTER(rate, ib_path_rec_rate);
		GETTER(rate_selector, ib_path_rec_rate_sel); GETTER(lifetime, ib_path_rec_pkt_life);
		GETTER(lifetime_selector, ib_path_rec_pkt_life_sel);
		PROBE("raw_traffic", be32toh(p->hop_flow_raw) >> 31);
		PROBE("reversible", p->num_path >> 7);
		MASK(service_id, IB_PR_COMPMASK_SERVICEID); MASK(dgid, IB_PR_COMPMASK_DGID);
		MASK(sgid, IB_PR_COMPMASK_SGID); MASK(dlid, IB_PR_COMPMASK_DLID); MASK(slid, IB_PR_COMPMASK_SLID);
		MASK(raw_traffic, IB_PR_COMPMASK_RAWTRAFFIC); MASK(flow_label, IB_PR_COMPMASK_FLOWLABEL);
		MASK(hop_limit, IB_PR_COMPMASK_HOPLIMIT); MASK(traffic_class, IB_PR_COMPMASK_TCLASS);
		MASK(reversible, IB_PR_COMPMASK_REVERSIBLE); MASK(numb_path, IB_PR_COMPMASK_NUMBPATH);
		MASK(pkey, IB_PR_COMPMASK_PKEY); MASK(qos_class, IB_PR_COMPMASK_QOS_CLASS);
		MASK(sl, IB_PR_COMPMASK_SL); MASK(mtu_selector, IB_PR_COMPMASK_MTUSELEC);
		MASK(mtu, IB_PR_COMPMASK_MTU); MASK(rate_selector, IB_PR_COMPMASK_RATESELEC);
		MASK(rate, IB_PR_COMPMASK_RATE); MASK(lifetime_selector, IB_PR_COMPMASK_PKTLIFETIMESELEC);
		MASK(lifetime, IB_PR_COMPMASK_PKTLIFETIME);
	}
	ATTRIBUTE(MultiPathRecord, ib_multipath_rec_t) {
		MEMBER(traffic_class, tclass); MEMBER(pkey, pkey); MEMBER(service_id_high, service_id_8msb);
		MEMBER(service_id_low, service_id_56lsb); MEMBER(sgid_count, sgid_count);
		MEMBER(dgid_count, dgid_count); MEMBER(gids, gids); GETTER(numb_path, ib_multipath_rec_num_path);
		GETTER(qos_class, ib_multipath_rec_qos_class); GETTER(sl, ib_multipath_rec_sl);
		GETTER(mtu, ib_multipath_rec_mtu); GETTER(mtu_selector, ib_multipath_rec_mtu_sel);
		GETTER(rate, ib_multipath_rec_rate); GETTER(rate_selector, ib_multipath_rec_rate_sel);
		GETTER(lifetime, ib_multipath_rec_pkt_life);
		GETTER(lifetime_selector, ib_multipath_rec_pkt_life_sel);
		PROBE("raw_traffic", be32toh(p->hop_flow_raw) >> 31);
		PROBE("reversible", p->num_path >> 7);
		PROBE("flow_label", be32toh(p->hop_flow_raw) >> 8 & 0xfffff);
		PROBE("hop_limit", be32toh(p->hop_flow_raw) & 0xff);
		PROBE("independence", p->independence >> 6);
		MASK(raw_traffic, IB_MPR_COMPMASK_RAWTRAFFIC); MASK(flow_label, IB_MPR_COMPMASK_FLOWLABEL);
		MASK(hop_limit, IB_MPR_COMPMASK_HOPLIMIT); MASK(traffic_class, IB_MPR_COMPMASK_TCLASS);
		MASK(reversible, IB_MPR_COMPMASK_REVERSIBLE); MASK(numb_path, IB_MPR_COMPMASK_NUMBPATH);
		MASK(pkey, IB_MPR_COMPMASK_PKEY); MASK(qos_class, IB_MPR_COMPMASK_QOS_CLASS);
		MASK(sl, IB_MPR_COMPMASK_SL); MASK(mtu_selector, IB_MPR_COMPMASK_MTUSELEC);
		MASK(mtu, IB_MPR_COMPMASK_MTU); MASK(rate_selector, IB_MPR_COMPMASK_RATESELEC);
		MASK(rate, IB_MPR_COMPMASK_RATE); MASK(lifetime_selector, IB_MPR_COMPMASK_PKTLIFETIMESELEC);
		MASK(lifetime, IB_MPR_COMPMASK_PKTLIFETIME); MASK(service_id_high, IB_MPR_COMPMASK_SERVICEID_MSB);
		MASK(service_id_low, IB_MPR_COMPMASK_SERVICEID_LSB); MASK(independence, IB_MPR_COMPMASK_INDEPSELEC);
		MASK(sgid_count, IB_MPR_COMPMASK_SGIDCOUNT); MASK(dgid_count, IB_MPR_COMPMASK_DGIDCOUNT);
	}
	ATTRIBUTE(VLArbRecord, ib_vl_arb_table_record_t) {
		MEMBER(lid, lid); MEMBER(port, port_num); MEMBER(block, block_num); NEST(VLArbTable, vl_arb_tbl);
		MASK(lid, IB_VLA_COMPMASK_LID); MASK(port, IB_VLA_COMPMASK_OUT_PORT);
		MASK(block, IB_VLA_COMPMASK_BLOCK);
	}
	ATTRIBUTE(MCMemberRecord, ib_member_rec_t) {
		PROBE("mtu_selector", p->mtu & IB_PATH_REC_SELECTOR_MASK);
		PROBE("rate_selector", p->rate & IB_PATH_REC_SELECTOR_MASK);
		PROBE("lifetime_selector", p->pkt_life & IB_PATH_REC_SELECTOR_MASK);
		PROBE("lifetime", p->pkt_life & IB_PATH_REC_BASE_MASK);
		uint8_t part;
		PROBE("hop_limit", (ib_member_get_sl_flow_hop(p->sl_flow_hop, NULL, NULL, &part), part));
		PROBE("scope", (ib_member_get_scope_state(p->scope_state, &part, NULL), part));
		MASK(mgid, IB_MCR_COMPMASK_MGID); MASK(port_gid, IB_MCR_COMPMASK_PORT_GID);
		MASK(qkey, IB_MCR_COMPMASK_QKEY); MASK(mlid, IB_MCR_COMPMASK_MLID);
		MASK(mtu_selector, IB_MCR_COMPMASK_MTU_SEL); MASK(mtu, IB_MCR_COMPMASK_MTU);
		MASK(traffic_class, IB_MCR_COMPMASK_TCLASS); MASK(pkey, IB_MCR_COMPMASK_PKEY);
		MASK(rate_selector, IB_MCR_COMPMASK_RATE_SEL); MASK(rate, IB_MCR_COMPMASK_RATE);
		MASK(lifetime_selector, IB_MCR_COMPMASK_LIFE_SEL); MASK(lifetime, IB_MCR_COMPMASK_LIFE);
		MASK(sl, IB_MCR_COMPMASK_SL); MASK(flow_label, IB_MCR_COMPMASK_FLOW);
		MASK(hop_limit, IB_MCR_COMPMASK_HOP); MASK(scope, IB_MCR_COMPMASK_SCOPE);
		MASK(join_state, IB_MCR_COMPMASK_JOIN_STATE); MASK(proxy_join, IB_MCR_COMPMASK_PROXY);
	}
	ATTRIBUTE(InformInfoRecord, ib_inform_info_record_t) {
		MEMBER(subscriber_gid, subscriber_gid); MEMBER(enum, subscriber_enum);
		NEST(InformInfo, inform_info);
		MASK(subscriber_gid, IB_IIR_COMPMASK_SUBSCRIBERGID); MASK(enum, IB_IIR_COMPMASK_ENUM);
		MASK(gid, IB_IIR_COMPMASK_GID); MASK(lid_range_begin, IB_IIR_COMPMASK_LIDRANGEBEGIN);
		MASK(lid_range_end, IB_IIR_COMPMASK_LIDRANGEEND); MASK(is_generic, IB_IIR_COMPMASK_ISGENERIC);
		MASK(subscribe, IB_IIR_COMPMASK_SUBSCRIBE); MASK(type, IB_IIR_COMPMASK_TYPE);
		MASK(trap, IB_IIR_COMPMASK_TRAPNUMB); MASK(qpn, IB_IIR_COMPMASK_QPN);
		MASK(resp_time, IB_IIR_COMPMASK_RESPTIME); MASK(producer, IB_IIR_COMPMASK_PRODTYPE);
	}
}

static void identifiers(void)
{
	ID(ClassPortInfo, CLASS_PORT_INFO);
	ID(Notice, NOTICE);
	ID(InformInfo, INFORM_INFO);
	ID(NodeDescription, NODE_DESC);
	ID(NodeInfo, NODE_INFO);
	ID(SwitchInfo, SWITCH_INFO);
	ID(GUIDInfo, GUID_INFO);
	ID(PortInfo, PORT_INFO);
	ID(PKeyTable, P_KEY_TABLE);
	ID(SLToVLTable, SLVL_TABLE);
	ID(VLArbTable, VL_ARBITRATION);
	ID(LinearFT, LIN_FWD_TBL);
	ID(RandomFT, RND_FWD_TBL);
	ID(MulticastFT, MCAST_FWD_TBL);
	ID(SMInfo, SM_INFO);
	ID(VendorDiag, VENDOR_DIAG);
	ID(LEDInfo, LED_INFO);
	ID(MellanoxPortInfo, MLNX_EXTENDED_PORT_INFO);
	ID(NodeRecord, NODE_RECORD);
	ID(PortInfoRecord, PORTINFO_RECORD);
	ID(SLToVLRecord, SLVL_RECORD);
	ID(SwitchInfoRecord, SWITCH_INFO_RECORD);
	ID(LinearFTRecord, LFT_RECORD);
	ID(MulticastFTRecord, MFT_RECORD);
	ID(SMInfoRecord, SMINFO_RECORD);
	ID(LinkRecord, LINK_RECORD);
	ID(GUIDInfoRecord, GUIDINFO_RECORD);
	ID(ServiceRecord, SERVICE_RECORD);
	ID(PKeyTableRecord, PKEY_TBL_RECORD);
	ID(PathRecord, PATH_RECORD);
	ID(VLArbRecord, VLARB_RECORD);
	ID(MCMemberRecord, MCMEMBER_RECORD);
	ID(MultiPathRecord, MULTIPATH_RECORD);
	ID(InformInfoRecord, INFORM_INFO_RECORD);
	attribute = "PortInfoExtended";
	fact("id", "-", IB_ATTR_PORT_INFO_EXT, 0);
}

static void performance(void)
{
	table("PortCounters", IB_PC_FIRST_F,
		"port_select counter_select symbol_errors link_error_recoveries link_downed rcv_errors "
		"rcv_remote_physical_errors rcv_switch_relay_errors xmit_discards xmit_constraint_errors "
		"rcv_constraint_errors counter_select2 link_integrity_errors buffer_overruns vl15_dropped "
		"xmit_data rcv_data xmit_packets rcv_packets xmit_wait");
	// libibmad reads this one from the wrong half of a word.
	ATTRIBUTE(PortCounters, ib_port_counters_t)
		MEMBER(qp1_dropped, qp1_dropped);
	fact("id", "-", IB_GSI_PORT_COUNTERS, 0);
	table("PortCountersExtended", IB_PC_EXT_FIRST_F,
		"port_select counter_select xmit_data rcv_data xmit_packets rcv_packets "
		"unicast_xmit_packets unicast_rcv_packets multicast_xmit_packets multicast_rcv_packets");
	table("PortCountersExtended", IB_PC_EXT_COUNTER_SELECT2_F,
		"counter_select2 symbol_errors link_error_recoveries link_downed rcv_errors "
		"rcv_remote_physical_errors rcv_switch_relay_errors xmit_discards xmit_constraint_errors "
		"rcv_constraint_errors link_integrity_errors buffer_overruns vl15_dropped xmit_wait qp1_dropped");
	fact("id", "-", IB_GSI_PORT_COUNTERS_EXT, 0);
	table("PortRcvErrorDetails", IB_PC_FIRST_F, "port_select counter_select");
	table("PortRcvErrorDetails", IB_PC_RCV_LOCAL_PHY_ERR_F,
		"local_physical_errors malformed_packet_errors buffer_overrun_errors dlid_mapping_errors "
		"vl_mapping_errors looping_errors");
	fact("id", "-", IB_GSI_PORT_RCV_ERROR_DETAILS, 0);
	table("PortXmitDiscardDetails", IB_PC_FIRST_F, "port_select counter_select");
	table("PortXmitDiscardDetails", IB_PC_XMT_INACT_DISC_F,
		"inactive_discards neighbor_mtu_discards lifetime_discards hoq_discards");
	fact("id", "-", IB_GSI_PORT_XMIT_DISCARD_DETAILS, 0);
	table("PortExtendedSpeedsCounters", IB_PESC_RSFEC_FIRST_F, "port_select counter_select");
	table("PortExtendedSpeedsCounters", IB_PESC_PORT_FEC_CORR_BLOCK_CTR_F,
		"corrected_blocks uncorrectable_blocks corrected_symbols");
	fact("id", "-", IB_GSI_PORT_EXT_SPEEDS_COUNTERS, 0);
}

int main(void)
{
	libibmad_fields();
	attributes();
	records();
	identifiers();
	performance();
	return 0;
}
