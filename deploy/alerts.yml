# Prometheus alert rules for madtool exporter, with either set of series. See docs/alerts.md.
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
      - alert: InfiniBandFindingsIncomplete
        # Where the two alerts of sweeps above do not already say so.
        expr: >-
          madstack_findings_complete == 0 and madstack_sweep_success == 1
          unless on (fabric, instance) madstack_sweep_gaps > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} cannot read all that madtool check judges, so some faults go unseen."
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
      - alert: InfiniBandStateNotSaved
        expr: madstack_state_saved == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its state directory, so a restart could forget a lost link."
      - alert: InfiniBandBufferHeld
        expr: madstack_pool_oldest_buffer_age_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} may have leaked a MAD buffer."

  # Each rule picks from madstack_cable_info, so it fires once for a cable and names both ends.
  # Unlike group_left, "and" cannot fail while a renamed node has two series.
  - name: madstack-cables
    rules:
      - alert: InfiniBandCablesUnwatched
        expr: madstack_sweep_success == 1 unless on (fabric, instance) madstack_cable_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no series of cables, so no link alert can fire. Is it an older madtool?"
      - alert: InfiniBandLinkDown
        expr: madstack_cable_info and on (fabric, instance, guid, port) madstack_cable_state > 0 < 4
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} is not Active."
      - alert: InfiniBandLinkSlow
        expr: madstack_cable_info and on (fabric, instance, guid, port) madstack_cable_slow == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} runs below what both ends support."
      - alert: InfiniBandLinkErrors
        expr: madstack_cable_info and on (fabric, instance, guid, port) increase(madstack_cable_errors_total[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} counts errors."
      - alert: InfiniBandLinkFlapping
        expr: madstack_cable_info and on (fabric, instance, guid, port) increase(madstack_cable_downed_total[30m]) > 2
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} keeps going down."
      - alert: InfiniBandCounterSaturated
        # The second half finds the counters of a cable's other end.
        expr: |
          madstack_cable_info and on (fabric, instance, guid, port) madstack_port_saturated
          or
          madstack_cable_info and on (fabric, instance, peer_guid, peer_port)
            label_join(label_join(madstack_port_saturated, "peer_guid", "", "guid"), "peer_port", "", "port")
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.name }} to {{ $labels.peer_name }} has a counter stuck at its limit."

      # The findings of madtool check. They follow InfiniBandLinkDown in its group, as they read its result.
      - alert: InfiniBandCriticalFinding
        expr: max without (severity) (madstack_finding{problem=~"missing_switch|duplicate_guid|duplicate_lid"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: &finding >-
            madtool check finds {{ $labels.problem }} in {{ $labels.fabric }}
            {{- with $labels.name }} at {{ . }}{{ end }}{{ if match "^[1-9]" $labels.port }} port {{ $labels.port }}{{ end }}.
      - alert: InfiniBandFinding
        # Every other error and warning, less those that a rule above reports. A finding may be at either end of a cable.
        expr: |
          max without (severity) (madstack_finding{
            severity!="note",
            problem!~"missing_switch|duplicate_guid|duplicate_lid",
            problem!~"no_master|several_masters|inactive_link|slow_link|link_errors"
          })
          unless on (fabric, instance, guid, port) ALERTS{alertname="InfiniBandLinkDown"}
          unless on (fabric, instance, guid, port)
            label_join(label_join(ALERTS{alertname="InfiniBandLinkDown"}, "guid", "", "peer_guid"), "port", "", "peer_port")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: *finding
