# Run with: promtool test rules alerts_test.yml
# Each fault begins at minute 20.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="madstack",instance="a"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandExporterDown, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandExporterDown
        exp_alerts:
          - exp_labels: {severity: warning, job: "madstack", instance: "a"}
            exp_annotations: {summary: "a cannot be scraped."}
  - interval: 1m
    input_series:
      - series: 'madstack_sweep_success{fabric="a"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandSweepFailing, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandSweepFailing
        exp_alerts:
          - exp_labels: {severity: critical, fabric: "a"}
            exp_annotations: {summary: "Sweeps of a fail."}
  - interval: 1m
    input_series:
      - series: 'madstack_sweep_age_seconds{fabric="a"}'
        values: 9x19 9+60x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandSweepStale, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandSweepStale
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a"}
            exp_annotations: {summary: "No sweep of a has ended for five minutes."}
  - interval: 1m
    input_series:
      - series: 'madstack_sweep_gaps{fabric="a"}'
        values: 0x19 3x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandSweepIncomplete, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandSweepIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a"}
            exp_annotations: {summary: "Part of a does not answer."}
  - interval: 1m
    input_series:
      - series: 'madstack_sa_up{fabric="a"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandSADown, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandSADown
        exp_alerts:
          - exp_labels: {severity: critical, fabric: "a"}
            exp_annotations: {summary: "The SA of a does not answer."}
  - interval: 1m
    input_series:
      - series: 'madstack_sa_latency_seconds{fabric="a"}'
        values: 0.001x19 2x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandSASlow, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandSASlow
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a"}
            exp_annotations: {summary: "The SA of a takes over half a second."}
  - interval: 1m
    input_series:
      - series: 'madstack_sm_master{fabric="a"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandNotOneMaster, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandNotOneMaster
        exp_alerts:
          - exp_labels: {severity: critical, fabric: "a"}
            exp_annotations: {summary: "a has no master subnet manager, or several."}
  - name: two masters, and no manager at all
    interval: 1m
    input_series:
      - series: 'madstack_sm_masters{fabric="two"}'
        values: 1x19 2x20
      - series: 'madstack_sm_master{fabric="two",port_guid="0x1",lid="1"}'
        values: 1x40
      - series: 'madstack_sm_master{fabric="two",port_guid="0x2",lid="2"}'
        values: 0x19 1x20
      - series: 'madstack_sm_masters{fabric="none"}'
        values: 1x19 0x20
      - series: 'madstack_sm_master{fabric="none",port_guid="0x1",lid="1"}'
        values: 1x19 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandNotOneMaster, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandNotOneMaster
        exp_alerts:
          - exp_labels: {severity: critical, fabric: "two"}
            exp_annotations: {summary: "two has no master subnet manager, or several."}
          - exp_labels: {severity: critical, fabric: "none"}
            exp_annotations: {summary: "none has no master subnet manager, or several."}
  - name: a cable out of sight is not down, and one in Init is
    interval: 1m
    input_series:
      - series: 'madstack_cable_info{fabric="a",guid="0x1",port="1",name="leaf",peer_guid="0x2",peer_port="2",peer_name="host"}'
        values: 1x40
      - series: 'madstack_cable_state{fabric="a",guid="0x1",port="1"}'
        values: 4x9 0x9 2x20
    alert_rule_test:
      - {eval_time: 21m, alertname: InfiniBandLinkDown, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkDown
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", guid: "0x1", port: "1", name: "leaf", peer_guid: "0x2", peer_port: "2", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host is not Active."}
  - name: a link that both ends hold to a lower speed is not slow
    interval: 1m
    input_series:
      - series: 'madstack_cable_info{fabric="a",guid="0x1",port="1",name="leaf",peer_guid="0x2",peer_port="2",peer_name="host"}'
        values: 1x40
      - series: 'madstack_cable_slow{fabric="a",guid="0x1",port="1"}'
        values: _x20 1x20
      - series: 'madstack_link_rate_bytes_per_second{fabric="a",guid="0x1",port="1"}'
        values: 25x40
      - series: 'madstack_link_supported_rate_bytes_per_second{fabric="a",guid="0x1",port="1"}'
        values: 50x40
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkSlow, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkSlow
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", guid: "0x1", port: "1", name: "leaf", peer_guid: "0x2", peer_port: "2", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host runs below what both ends support."}
  - name: old errors are no alert
    interval: 1m
    input_series:
      - series: 'madstack_cable_info{fabric="a",guid="0x1",port="1",name="leaf",peer_guid="0x2",peer_port="2",peer_name="host"}'
        values: 1x40
      - series: 'madstack_cable_errors_total{fabric="a",guid="0x1",port="1"}'
        values: 7x19 7+5x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkErrors, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkErrors
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", guid: "0x1", port: "1", name: "leaf", peer_guid: "0x2", peer_port: "2", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host counts errors."}
  - name: one reboot is no flapping
    interval: 1m
    input_series:
      - series: 'madstack_cable_info{fabric="a",guid="0x1",port="1",name="leaf",peer_guid="0x2",peer_port="2",peer_name="host"}'
        values: 1x40
      - series: 'madstack_cable_downed_total{fabric="a",guid="0x1",port="1"}'
        values: 0x9 1x9 2+1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkFlapping, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkFlapping
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", guid: "0x1", port: "1", name: "leaf", peer_guid: "0x2", peer_port: "2", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host keeps going down."}
  - name: both ends are saturated
    interval: 1m
    input_series:
      - series: 'madstack_cable_info{fabric="a",guid="0x1",port="1",name="leaf",peer_guid="0x2",peer_port="2",peer_name="host"}'
        values: 1x40
      - series: 'madstack_port_saturated{fabric="a",guid="0x1",port="1",counter="symbol_errors"}'
        values: _x20 1x20
      - series: 'madstack_port_saturated{fabric="a",guid="0x2",port="2",counter="link_downed"}'
        values: _x20 1x20
      - series: 'madstack_port_saturated{fabric="a",guid="0x2",port="2",counter="rcv_errors"}'
        values: _x20 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandCounterSaturated, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandCounterSaturated
        exp_alerts:
          - exp_labels: {severity: info, fabric: "a", guid: "0x1", port: "1", name: "leaf", peer_guid: "0x2", peer_port: "2", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host has a counter stuck at its limit."}
  - name: an older exporter
    interval: 1m
    input_series:
      - series: 'madstack_sweep_success{instance="a"}'
        values: 1x40
      - series: 'madstack_cable_info{instance="a"}'
        values: 1x19 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandCablesUnwatched, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandCablesUnwatched
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a"}
            exp_annotations: {summary: "a gives no series of cables, so no link alert can fire. Is it an older madtool?"}
  - name: a lost switch
    interval: 1m
    input_series:
      - series: 'madstack_finding{fabric="a",problem="missing_switch",severity="error",name="spine",port="0"}'
        values: _x20 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandCriticalFinding, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandCriticalFinding
        exp_alerts:
          - exp_labels: {severity: critical, fabric: "a", problem: missing_switch, name: spine, port: "0"}
            exp_annotations: {summary: "madtool check finds missing_switch in a at spine."}
  - name: findings, less notes and what other alerts report
    interval: 1m
    input_series:
      - series: 'madstack_cable_info{fabric="a",guid="0x1",port="1",name="leaf",peer_guid="0x2",peer_port="2",peer_name="host"}'
        values: 1x40
      - series: 'madstack_cable_state{fabric="a",guid="0x1",port="1"}'
        values: 4x19 1x20
      - series: 'madstack_finding{fabric="a",problem="down_link",severity="error",guid="0x1",port="1"}'
        values: _x20 1x20
      - series: 'madstack_finding{fabric="a",problem="missing_cable",severity="error",guid="0x2",port="2"}'
        values: _x20 1x20
      - series: 'madstack_finding{fabric="a",problem="missing_switch",severity="error",guid="0x3"}'
        values: _x20 1x20
      - series: 'madstack_finding{fabric="a",problem="duplicate_name",severity="note",guid="0x3"}'
        values: _x20 1x20
      - series: 'madstack_finding{fabric="a",problem="down_link",severity="error",guid="0x1",port="2",name="leaf"}'
        values: _x20 1x20
      - series: 'madstack_finding{fabric="a",problem="down_link",severity="warning",guid="0x1",port="2",name="leaf"}'
        values: _x20 1x20
      - series: 'madstack_finding{fabric="a",problem="not_yet_invented",severity="warning"}'
        values: _x20 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandFinding, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandFinding
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", problem: down_link, guid: "0x1", port: "2", name: leaf}
            exp_annotations: {summary: "madtool check finds down_link in a at leaf port 2."}
          - exp_labels: {severity: warning, fabric: "a", problem: not_yet_invented}
            exp_annotations: {summary: "madtool check finds not_yet_invented in a."}
  - name: a sweep with no gaps that still could not judge everything
    interval: 1m
    input_series:
      - series: 'madstack_sweep_success{instance="a"}'
        values: 1x40
      - series: 'madstack_sweep_gaps{instance="a",stage="topology"}'
        values: 1x19 0x20
      - series: 'madstack_findings_complete{instance="a"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandFindingsIncomplete, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandFindingsIncomplete
        exp_alerts:
          - exp_labels: {severity: info, instance: "a"}
            exp_annotations: {summary: "a cannot read all that madtool check judges, so some faults go unseen."}
  - interval: 1m
    input_series:
      - series: 'madstack_pool_oldest_buffer_age_seconds{instance="a"}'
        values: 0x19 0+60x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandBufferHeld, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandBufferHeld
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a"}
            exp_annotations: {summary: "a may have leaked a MAD buffer."}
  - interval: 1m
    input_series:
      - series: 'madstack_state_saved{instance="a"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandStateNotSaved, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandStateNotSaved
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a"}
            exp_annotations: {summary: "a cannot write its state directory, so a restart could forget a lost link."}
