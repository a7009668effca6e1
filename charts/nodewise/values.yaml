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

# Turns NodeFeatures into node labels.
master:
  enabled: true
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []

# Publishes each node's NodeFeature.
worker:
  enabled: true
  resources:
    requests: {cpu: 1m, memory: 16Mi}
    limits: {memory: 128Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists

# Helm installs CRDs but does not upgrade them, so a Job does when they differ. Turn this off if you manage them.
upgradeCrds: true

# Refuse to install where the namespace's Pod Security label would refuse our pods. Turn this off if it is exempt.
checkPodSecurity: true
