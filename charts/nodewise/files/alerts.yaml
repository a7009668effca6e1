# A plain rule file for Prometheus; the chart wraps it in a PrometheusRule. It suits any scrape config with an interval
# of two minutes or less. Where a rise must last twice as long as its window, one bad moment alerts nobody.
groups:
  - name: nodewise.exporter
    rules:
      - alert: NodewiseExporterDown
        # A job may hold other programs too, so a target counts if it was an exporter, or is in a job of the operator's.
        expr: >-
          up == 0 and on (job, instance) last_over_time(nodewise_exporter_build_info[1d])
          or up{job=~"kepler|power-monitor"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An exporter cannot be scraped.
          description: >-
            The energy of {{ $labels.instance }} is not being recorded. Prometheus' page of targets gives the error.
            Check the exporter's pod there and, in rbac mode, that allowedSANames has Prometheus' account.

      - alert: NodewiseExportersAbsent
        expr: absent(nodewise_exporter_build_info)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has data from no exporter.
          description: >-
            No energy is being recorded. Read the conditions in `kubectl describe keplers,powermonitors`, and check that
            Prometheus selects the labels and the namespace of the exporter's ServiceMonitor.

      - alert: NodewiseExporterSilent
        expr: nodewise_exporter_build_info unless on (job, instance) nodewise_meter_info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An exporter answers, but with no energy.
          description: >-
            The exporter on {{ $labels.instance }} gets no sample in time, or has no meter and may not estimate. Read its
            log, and raise its CPU limit if it is being throttled.

      - alert: NodewiseNodeCountedTwice
        expr: count by (node_name) (group by (node_name, job, instance, namespace, pod) (nodewise_meter_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node's energy is recorded more than once.
          description: >-
            {{ $value }} targets report {{ $labels.node_name }}, so sums over nodes are too high. Delete the spare
            KeplerInternal or DaemonSet, or the second scrape config that finds the same exporter.

      - alert: NodewiseSamplerLosingEvents
        expr: increase(nodewise_sampler_lost_events_total[10m]) > 0
        for: 20m
        labels: {severity: info}
        annotations:
          summary: The kernel drops events before an exporter reads them.
          description: >-
            On {{ $labels.instance }}, processes end faster than they are read, so short-lived work may be unattributed.
            Shorten the exporter's monitor.interval, or raise its CPU limit.

      - alert: NodewiseSamplesFailing
        expr: increase(nodewise_sampler_errors_total[10m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: An exporter keeps failing to read CPU time.
          description: >-
            Samples fail on {{ $labels.instance }}, so its energy is billed late and coarsely. The exporter's log gives
            the cause. Check its mounts of the host's /proc and /sys.

      - alert: NodewiseHighUnattributedShare
        # On a node with little to do, interrupts are a large share of very little.
        expr: >-
          max by (node_name) (
            sum by (node_name, zone) (rate(nodewise_node_cpu_unattributed_joules_total[30m]))
            / sum by (node_name, zone) (rate(kepler_node_cpu_active_joules_total[30m]))
          ) > 0.25
          and on (node_name) avg_over_time(kepler_node_cpu_usage_ratio[30m]) > 0.1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Much of a node's active energy is billed to nobody.
          description: >-
            No workload claims {{ $value | humanizePercentage }} of the active energy of {{ $labels.node_name }}. If its
            nodewise_sampler_info says procfs, the exporter's log says what eBPF lacks. Otherwise look for interrupts, or
            for time that a hypervisor steals.

      - alert: NodewiseTotalsOverflowing
        expr: sum by (node_name) (increase(nodewise_workload_joules_total{workload_name="_other"}[10m])) > 0
        for: 20m
        labels: {severity: info}
        annotations:
          summary: Energy is billed to the workload _other.
          description: >-
            {{ $labels.node_name }} has more workloads than totals, or pods that the API server has not named. Raise
            nodewise.totals.maxKeys in the exporter's configuration, or check in its log that it may list pods.

  - name: nodewise.meters
    rules:
      - alert: NodewiseMeterDown
        expr: nodewise_meter_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A meter cannot be read.
          description: >-
            The zone {{ $labels.zone }} of {{ $labels.node_name }} has no readings from {{ $labels.source }}. The
            exporter's log gives the cause. For redfish, check the BMC's address and password. Turn off an ACPI meter that
            has never worked with nodewise.acpi in the exporter's configuration.

      - alert: NodewiseMeterUnreliable
        expr: >-
          (increase(nodewise_meter_failures_total[10m]) > 0 or increase(nodewise_meter_rejected_total[10m]) > 0)
          and max_over_time(nodewise_meter_up[10m]) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A meter often fails, or gives impossible readings.
          description: >-
            The zone {{ $labels.zone }} of {{ $labels.node_name }} keeps losing readings from {{ $labels.source }}, so its
            energy may be too low. Read the exporter's log. Give a slow BMC a longer timeout or interval.

      - alert: NodewiseMeterStale
        # Other zones can truly be at zero.
        expr: >-
          increase(kepler_node_cpu_joules_total{zone=~"package|socket|esocket|cpu"}[10m]) == 0
          and on (job, instance, zone) nodewise_meter_up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A meter answers, but its counter stands still.
          description: >-
            The zone {{ $labels.zone }} of {{ $labels.node_name }} shows no energy, so nothing there is billed. Restart the
            exporter's pod: it then passes over a source none of whose zones moves.

      - alert: NodewiseFellBackToEstimate
        # A node that never had a meter is as it should be.
        expr: >-
          nodewise_meter_info{source="estimate"}
          and on (node_name) max_over_time(kepler_node_cpu_watts{zone!="estimate"}[1d]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node that was measured is now estimated.
          description: >-
            {{ $labels.node_name }} had a meter within the last day, and its figures are not comparable with those from
            then. The exporter's log says why each source was passed over. Look for a new kernel, or lost rights or mounts.

  - name: nodewise.operator
    rules:
      - alert: NodewiseOperatorDown
        expr: up == 0 and on (job, instance) last_over_time(nodewise_operator_build_info[1d])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator cannot be scraped.
          description: >-
            While the operator at {{ $labels.instance }} is down, exporters keep running, but no change reaches them. Read
            its pod's events and log.

      - alert: NodewiseOperatorFailing
        expr: increase(nodewise_operator_reconcile_errors_total[10m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing to apply a resource.
          description: >-
            The condition Reconciled in `kubectl describe keplers,powermonitors,keplerinternals` gives the cause. If it does
            not, read the log of the operator at {{ $labels.instance }}.
