# What the OpenShift console shows of each kind. A hint follows urn:alm:descriptor:. Descriptions come from the CRDs.
Kepler:
  displayName: Kepler
  spec:
    - {path: exporter.deployment.port, name: Port, hints: ["com.tectonic.ui:number"]}
    - {path: exporter.metricLevels, name: Metric levels}
    - {path: exporter.legacyMetrics, name: Legacy metrics, hints: ["com.tectonic.ui:booleanSwitch"]}
    - {path: exporter.deployment.nodeSelector, name: Node selector}
    - {path: exporter.deployment.tolerations, name: Tolerations, hints: ["com.tectonic.ui:advanced"]}
    - {path: exporter.deployment.resources, name: Resources, hints: ["com.tectonic.ui:resourceRequirements"]}
    - {path: exporter.redfish.secretRef, name: Redfish Secret, hints: ["com.tectonic.ui:text"]}
    - {path: exporter.serviceMonitor.interval, name: Scrape interval, hints: ["com.tectonic.ui:text"]}
  # status.exporter.conditions is left out: it would show the same table twice.
  status: &status
    - {path: conditions, name: Conditions, hints: [io.kubernetes.conditions]}
    - {path: namespace, name: Namespace, hints: ["io.kubernetes:Namespace"]}
    - {path: exporter.desiredNumberScheduled, name: Nodes wanted, hints: [text]}
    - {path: exporter.numberReady, name: Nodes ready, hints: [text]}

PowerMonitor:
  displayName: Power Monitor
  spec:
    - {path: kepler.config.metricLevels, name: Metric levels}
    - {path: kepler.config.sampleRate, name: Sample rate, hints: ["com.tectonic.ui:text"]}
    - {path: kepler.config.logLevel, name: Log level, hints: ["com.tectonic.ui:text"]}
    - {path: kepler.config.additionalConfigMaps, name: Additional ConfigMaps, hints: ["com.tectonic.ui:advanced"]}
    - {path: kepler.deployment.nodeSelector, name: Node selector}
    - {path: kepler.deployment.tolerations, name: Tolerations, hints: ["com.tectonic.ui:advanced"]}
    - {path: kepler.deployment.resources, name: Resources, hints: ["com.tectonic.ui:resourceRequirements"]}
    - path: kepler.deployment.security.mode
      name: Security mode
      hints: ["com.tectonic.ui:select:none", "com.tectonic.ui:select:rbac"]
    - {path: kepler.deployment.security.allowedSANames, name: Allowed service accounts}
    - {path: kepler.deployment.secrets, name: Secrets, hints: ["com.tectonic.ui:advanced"]}
    - {path: kepler.serviceMonitor.interval, name: Scrape interval, hints: ["com.tectonic.ui:text"]}
  status: *status

KeplerInternal:
  displayName: Kepler Internal
  internal: true
  spec:
    - {path: exporter.deployment.image, name: Image, hints: ["com.tectonic.ui:text"]}
    - {path: exporter.deployment.namespace, name: Namespace, hints: ["io.kubernetes:Namespace"]}
    - {path: exporter.deployment.port, name: Port, hints: ["com.tectonic.ui:number"]}
  status: *status
