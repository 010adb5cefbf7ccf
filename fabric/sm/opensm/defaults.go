package opensm

import (
	"slices"
	"strings"
)

// openSMDefaults has the defaults of OpenSM 3.3.23, but for those in [offByDefault].
var openSMDefaults = map[string]string{
	"accum_log_file":                    "TRUE",
	"cc_max_outstanding_mads":           "500",
	"console":                           "off",
	"console_port":                      "10000",
	"dump_files_dir":                    "/var/log/",
	"exit_on_fatal":                     "TRUE",
	"fdr10":                             "1",
	"force_link_speed":                  "15",
	"force_link_speed_ext":              "31",
	"force_link_width":                  "255",
	"fsync_high_avail_files":            "TRUE",
	"head_of_queue_lifetime":            "0x12",
	"ipoib_mcgroup_creation_validation": "TRUE",
	"keep_pkey_indexes":                 "TRUE",
	"leaf_head_of_queue_lifetime":       "0x10",
	"leaf_vl_stall_count":               "0x07",
	"local_phy_errors_threshold":        "0x08",
	"log_file":                          "/var/log/opensm.log",
	"log_flags":                         "0x03",
	"long_transaction_timeout":          "500",
	"m_key_lookup":                      "TRUE",
	"max_msg_fifo_timeout":              "10000",
	"max_op_vls":                        "5",
	"max_smps_timeout":                  "600000",
	"max_wire_smps":                     "4",
	"max_wire_smps2":                    "4",
	"mcgroup_join_validation":           "TRUE",
	"nue_max_num_vls":                   "1",
	"overrun_errors_threshold":          "0x08",
	"packet_life_time":                  "0x12",
	"part_enforce":                      "both",
	"partition_config_file":             "/etc/opensm/partitions.conf",
	"per_module_logging_file":           "/etc/opensm/per-module-logging.conf",
	"perfmgr_log_errors":                "TRUE",
	"perfmgr_max_outstanding_queries":   "500",
	"perfmgr_query_cpi":                 "TRUE",
	"perfmgr_redir":                     "TRUE",
	"perfmgr_rm_nodes":                  "TRUE",
	"perfmgr_sweep_time_s":              "180",
	"perfmgr_xmit_wait_threshold":       "65535",
	"polling_retry_number":              "4",
	"prefix_routes_file":                "/etc/opensm/prefix-routes.conf",
	"qos_ca_high_limit":                 "-1",
	"qos_high_limit":                    "-1",
	"qos_policy_file":                   "/etc/opensm/qos-policy.conf",
	"qos_rtr_high_limit":                "-1",
	"qos_sw0_high_limit":                "-1",
	"qos_swe_high_limit":                "-1",
	"sa_key":                            "0x0000000000000001",
	"sm_key":                            "0x0000000000000001",
	"sminfo_polling_timeout":            "10000",
	"subnet_prefix":                     "0xfe80000000000000",
	"subnet_timeout":                    "18",
	"sweep_interval":                    "10",
	"sweep_on_trap":                     "TRUE",
	"torus_config":                      "/etc/opensm/torus-2QoS.conf",
	"transaction_retries":               "3",
	"transaction_timeout":               "200",
	"use_mfttop":                        "TRUE",
	"vl_stall_count":                    "0x07",
}

// offByDefault has OpenSM's other settings, whose default is 0, FALSE or (null).
var offByDefault = strings.Fields(`
	allow_both_pkeys avoid_throttled_links babbling_port_policy cc_ca_cong_setting_ccti_increase cc_ca_cong_setting_ccti_min
	cc_ca_cong_setting_ccti_timer cc_ca_cong_setting_control_map cc_ca_cong_setting_port_control
	cc_ca_cong_setting_trigger_threshold cc_cct cc_key cc_sw_cong_setting_control_map cc_sw_cong_setting_credit_mask
	cc_sw_cong_setting_credit_starvation_return_delay cc_sw_cong_setting_credit_starvation_threshold
	cc_sw_cong_setting_marking_rate cc_sw_cong_setting_packet_size cc_sw_cong_setting_threshold cc_sw_cong_setting_victim_mask
	cn_guid_file congestion_control connect_roots consolidate_ipv6_snm_req daemon dimn_ports_file disable_multicast
	do_mesh_analysis drop_event_subscriptions enable_quirks event_db_dump_file event_plugin_name event_plugin_options
	force_heavy_sweep force_log_flush guid guid_routing_order_file guid_routing_order_no_scatter honor_guid2lid_file
	hop_weights_file ids_guid_file ignore_other_sm io_guid_file lash_start_vl lfts_file lid_matrix_dump_file lmc lmc_esp0
	log_max_size log_prefix m_key m_key_lease_period m_key_protection_level max_reverse_hops no_clients_rereg
	no_partition_enforcement node_name_map_name nue_include_switches perfmgr perfmgr_ignore_cas perfmgr_xmit_wait_log
	port_prof_ignore_file port_profile_switch_nodes port_search_ordering_file port_shifting qos qos_ca_max_vls qos_ca_sl2vl
	qos_ca_vlarb_high qos_ca_vlarb_low qos_max_vls qos_rtr_max_vls qos_rtr_sl2vl qos_rtr_vlarb_high qos_rtr_vlarb_low qos_sl2vl
	qos_sw0_max_vls qos_sw0_sl2vl qos_sw0_vlarb_high qos_sw0_vlarb_low qos_swe_max_vls qos_swe_sl2vl qos_swe_vlarb_high
	qos_swe_vlarb_low qos_vlarb_high qos_vlarb_low quasi_ftree_indexing reassign_lids root_guid_file routing_engine sa_db_dump
	sa_db_file scatter_ports single_thread sm_assigned_guid sm_inactive sm_priority sm_sl suppress_sl2vl_mad_status_errors
	use_optimized_slvl use_original_extended_sa_rates_only use_ucast_cache`)

// isKnown reports whether OpenSM has a setting.
func (s setting) isKnown() bool {
	return openSMDefaults[s.name] != "" || slices.Contains(offByDefault, s.name)
}

// isDefault reports whether a setting has OpenSM's default, however that is spelt.
func (s setting) isDefault() bool {
	usual, ok := openSMDefaults[s.name]
	if !ok {
		return s.isKnown() && s.isOff()
	}
	n, isNumber := parseNumber(s.value)
	want, wantsNumber := parseNumber(usual)
	return s.value == usual || isNumber && wantsNumber && n == want
}

// isOff reports whether a value is FALSE, (null) or made of zeros, such as the pairs "0:0" and "0 0".
func (s setting) isOff() bool {
	return strings.EqualFold(s.value, "FALSE") || s.value == "(null)" || strings.Trim(strings.TrimPrefix(s.value, "0x"), "0: \t") == ""
}
