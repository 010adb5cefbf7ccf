# Prometheus alert rules for madtool exporter. See docs/metrics.md.
groups:
  - name: madstack
    rules:
      - alert: InfiniBandExporterDown
        expr: up{job="madstack"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: InfiniBandSweepFailing
        expr: madstack_sweep_success == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Sweeps of {{ $labels.fabric }} fail."
      - alert: InfiniBandSweepStale
        expr: madstack_sweep_age_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No sweep of {{ $labels.fabric }} has ended for five minutes."
      - alert: InfiniBandSweepIncomplete
        expr: madstack_sweep_gaps > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Part of {{ $labels.fabric }} does not answer."
      - alert: InfiniBandSADown
        expr: madstack_sa_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The SA of {{ $labels.fabric }} does not answer."
      - alert: InfiniBandSASlow
        expr: madstack_sa_latency_seconds > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The SA of {{ $labels.fabric }} takes over half a second."
      - alert: InfiniBandNotOneMaster
        # The sum is for older exporters. It is absent when there is no manager at all.
        expr: (madstack_sm_masters or sum without (port_guid, lid) (madstack_sm_master)) != 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.fabric }} has no master subnet manager, or several."
      - alert: InfiniBandLinkDown
        expr: madstack_link_state > 0 < 4
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} is not Active."
      - alert: InfiniBandLinkSlow
        # The comparison is for older exporters, which have no madstack_link_slow.
        expr: >-
          madstack_link_slow == 1 or
          ((madstack_link_rate_bytes_per_second > 0) < madstack_link_supported_rate_bytes_per_second unless madstack_link_slow)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} runs below what both ends support."
      - alert: InfiniBandLinkErrors
        expr: >-
          increase(madstack_port_symbol_errors_total[10m]) > 0 or
          increase(madstack_port_rcv_errors_total[10m]) > 0 or
          increase(madstack_port_link_error_recoveries_total[10m]) > 0 or
          increase(madstack_port_link_integrity_errors_total[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} counts errors."
      - alert: InfiniBandLinkFlapping
        expr: increase(madstack_port_link_downed_total[30m]) > 2
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} keeps going down."
      - alert: InfiniBandCounterSaturated
        expr: madstack_port_saturated == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} has {{ $labels.counter }} stuck at its limit."
      - alert: InfiniBandBufferHeld
        expr: madstack_pool_oldest_buffer_age_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} may have leaked a MAD buffer."
