# One image holds every component.
image:
  # Required: where you pushed the image, without a tag.
  repository: ""
  # The default is the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, and in the exporter's if that is another.
  pullSecrets: []

# For the operator, the master and the worker.
log:
  level: info
  format: text

# For the operator, the exporter, the master, the worker and the chart's Jobs.
priorityClassName: ""

# Node Feature Discovery's gates, for the master and the worker. For example: {DisableAutoPrefix: true}
featureGates: {}

# Deploys the exporter from a Kepler or a PowerMonitor.
operator:
  enabled: true
  # They elect a leader. More than one spread over the nodes.
  replicaCount: 1
  # Namespaces that a KeplerInternal may name. They must exist. These need not be listed: the release's,
  # power.namespace, power-monitor, and those in which a Kepler's or a PowerMonitor's exporter already runs.
  namespaces: []
  # Work even while another namespace has a Lease like the Kepler operator's.
  ignoreRivals: false
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

edge:
  # Lets the operator convert nodes to OpenYurt and back, as a YurtCluster declares. It gains the right to run
  # privileged Jobs on any node. This cannot be turned off again while nodes are converted.
  enabled: false

power:
  # The resource that the chart makes: Kepler, PowerMonitor or none. It makes none without the operator, or where the
  # cluster has a Kepler or a PowerMonitor of yours.
  kind: Kepler
  # Where the exporter of a Kepler or a PowerMonitor runs, yours too. It must exist. If this is empty, an exporter stays
  # where it is; a new Kepler's goes to the release's namespace, and a new PowerMonitor's to power-monitor, which the
  # chart makes unless the kind is Kepler.
  namespace: ""

# The spec of that resource.
exporter:
  # false is the same as the kind none.
  enabled: true
  # Add process for series of every process. They are many, and give the exporter CAP_SYS_PTRACE.
  metricLevels: [node, container, pod]
  # The default requests 5m of CPU and 32Mi, with a limit of 256Mi.
  resources: {}
  nodeSelector: {}
  tolerations:
    - operator: Exists
  affinity: {}
  # Overrides the one above.
  priorityClassName: ""
  # A ServiceMonitor is made wherever the Prometheus Operator is installed.
  serviceMonitor:
    # The default is 30s.
    interval: ""
    # Those by which your Prometheus selects ServiceMonitors.
    labels: {}
  # Only for a Kepler. The default is 9103.
  port: null
  # Only for a Kepler: also serve the metrics of Kepler 0.7, for old dashboards.
  legacyMetrics: false
  # Only for a PowerMonitor.
  security:
    # none, or rbac for TLS and tokens. The default is none, and rbac on OpenShift.
    mode: ""
    # The accounts that may scrape in the mode rbac, each as namespace:name.
    allowedSANames: []

monitoring:
  # A ConfigMap with a Grafana dashboard.
  dashboard:
    enabled: true
    # Those by which Grafana's sidecar finds it.
    labels: {grafana_dashboard: "1"}
    annotations: {}
  # A PrometheusRule, where the Prometheus Operator is installed.
  alerts:
    enabled: true
    # Those by which your Prometheus selects rules.
    labels: {}

# Turns NodeFeatures and rules into node labels, annotations, taints and resources.
master:
  enabled: true
  # With more than one, they elect a leader and spread over the nodes.
  replicaCount: 1
  # The content of nfd-master.conf.
  config: {}
  # Each of these six sets the flag of that name, which overrides the config.
  instance: ""
  enableTaints: false
  extraLabelNs: []
  denyLabelNs: []
  resyncPeriod: ""
  nfdApiParallelism: null
  extraArgs: []
  # For metrics and probes.
  port: 8080
  resources:
    requests: {cpu: 5m, memory: 48Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Publishes each node's NodeFeature.
worker:
  enabled: true
  # The content of nfd-worker.conf. Put device classes and IDs in quotes: "0300".
  config: {}
  extraArgs: []
  # A ValidatingAdmissionPolicy that lets each worker write only its own node's NodeFeature.
  admissionPolicy: true
  # For hosts that keep the kernel's configuration only under /usr/src.
  mountUsrSrc: false
  hostNetwork: false
  # For metrics and probes. With hostNetwork, it must be free on every node.
  port: 8080
  # Overrides the one above.
  priorityClassName: ""
  resources:
    requests: {cpu: 1m, memory: 16Mi}
    limits: {memory: 128Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists
  affinity: {}

# Helm installs CRDs but does not upgrade them, so a Job does when they differ. Turn this off if you manage them.
upgradeCrds: true

# Refuse to install where the namespace's Pod Security label would refuse our pods. Turn this off if it is exempt.
checkPodSecurity: true
