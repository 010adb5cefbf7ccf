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
  - name: a link that both ends hold to a lower speed is not slow
    interval: 1m
    input_series:
      - series: 'madstack_link_slow{fabric="a",name="leaf",port="1",peer_name="host"}'
        values: 0x19 1x20
      - series: 'madstack_link_slow{fabric="a",name="leaf",port="2",peer_name="pinned"}'
        values: 0x40
      - series: 'madstack_link_rate_bytes_per_second{fabric="a",name="leaf",port="2",peer_name="pinned"}'
        values: 25x40
      - series: 'madstack_link_supported_rate_bytes_per_second{fabric="a",name="leaf",port="2",peer_name="pinned"}'
        values: 50x40
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkSlow, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkSlow
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", name: "leaf", port: "1", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host runs below what both ends support."}
  - interval: 1m
    input_series:
      - series: 'madstack_link_state{fabric="a",name="leaf",port="1",peer_name="host"}'
        values: 4x19 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkDown, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkDown
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", name: "leaf", port: "1", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host is not Active."}
  - interval: 1m
    input_series:
      - series: 'madstack_link_rate_bytes_per_second{fabric="a",name="leaf",port="1",peer_name="host"}'
        values: 50x9 0x9 25x20
      - series: 'madstack_link_supported_rate_bytes_per_second{fabric="a",name="leaf",port="1",peer_name="host"}'
        values: 50x40
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkSlow, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkSlow
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", name: "leaf", port: "1", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host runs below what both ends support."}
  - interval: 1m
    input_series:
      - series: 'madstack_port_symbol_errors_total{fabric="a",name="leaf",port="1",peer_name="host"}'
        values: 7x19 7+5x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkErrors, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkErrors
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", name: "leaf", port: "1", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host counts errors."}
  - interval: 1m
    input_series:
      - series: 'madstack_port_link_downed_total{fabric="a",name="leaf",port="1",peer_name="host"}'
        values: 0x9 1x9 2+1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandLinkFlapping, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandLinkFlapping
        exp_alerts:
          - exp_labels: {severity: warning, fabric: "a", name: "leaf", port: "1", peer_name: "host"}
            exp_annotations: {summary: "Port 1 of leaf to host keeps going down."}
  - interval: 1m
    input_series:
      - series: 'madstack_port_saturated{fabric="a",name="leaf",port="1",peer_name="host",counter="symbol_errors"}'
        values: _x20 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: InfiniBandCounterSaturated, exp_alerts: []}
      - eval_time: 35m
        alertname: InfiniBandCounterSaturated
        exp_alerts:
          - exp_labels: {severity: info, fabric: "a", name: "leaf", port: "1", peer_name: "host", counter: "symbol_errors"}
            exp_annotations: {summary: "Port 1 of leaf has symbol_errors stuck at its limit."}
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
