# One image holds every component.
image:
  # Required: where you pushed the image, without a tag.
  repository: ""
  # The default is the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# For the operator, the master and the worker.
log:
  level: info
  format: text

# For the operator, the master, the worker and the chart's Jobs.
priorityClassName: ""

# Node Feature Discovery's gates, for the master and the worker. For example: {DisableAutoPrefix: true}
featureGates: {}

# Deploys the exporter from a Kepler resource.
operator:
  enabled: true
  # Namespaces, besides the release's, that a KeplerInternal may name. They must exist.
  namespaces: []
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 128Mi}
  nodeSelector: {}
  tolerations: []

# The Kepler resource. It is made only if the operator is enabled and the cluster has no Kepler of yours.
exporter:
  enabled: true
  port: 9103
  # Add process for series of every process. They are many, and give the exporter CAP_SYS_PTRACE.
  metricLevels: [node, container, pod]
  nodeSelector: {}
  tolerations:
    - operator: Exists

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
    requests: {cpu: 5m, memory: 16Mi}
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
