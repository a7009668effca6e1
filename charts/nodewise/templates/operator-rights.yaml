{{- if .Values.operator.enabled }}
{{- $this := list . "operator" }}
{{- $lease := "0d9cbc82.sustainable.computing.io" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplers, powermonitors, keplerinternals]
    verbs: [get, list, watch, patch]
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplers/status, powermonitors/status, keplerinternals/status]
    verbs: [patch]
  # Some clusters ask for this before an object may be named as a blocking owner.
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplers/finalizers, powermonitors/finalizers, keplerinternals/finalizers]
    verbs: [update]
  # It creates by server-side apply, which can be limited to a name.
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplerinternals]
    resourceNames: [kepler, power-monitor]
    verbs: [create, delete]

  # It can give the exporters these two roles, and no other.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [nodewise-exporter, nodewise-exporter-tokens]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [nodewise-exporter, nodewise-exporter-tokens]
    verbs: [get, list, watch, bind]

  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To see whether two resources would meter the same node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # Events about a resource that has no namespace go to the namespace default.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To notice these kinds when they arrive later.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - servicemonitors.monitoring.coreos.com
      - prometheusrules.monitoring.coreos.com
      - securitycontextconstraints.security.openshift.io
    verbs: [list, watch]

  # To see whether the Kepler operator still runs, and to take over what it left.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease }}]
    verbs: [list, watch]
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [powermonitorinternals]
    verbs: [get, list, watch, patch]
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [powermonitorinternals]
    resourceNames: [power-monitor]
    verbs: [delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [kepler, power-monitor]
    verbs: [get, delete]

  # For OpenShift: the exporter's constraints, the console's dashboards, and the token with which Prometheus scrapes.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [power-monitoring-overview, power-monitoring-by-ns, power-monitor-overview, power-monitor-namespace-info]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [prometheus-user-workload]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [prometheus-user-workload]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "ClusterRole" "operator") }}
{{- range (include "nodewise.power" . | fromJson).namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote . }}
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services, serviceaccounts, configmaps, secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors, prometheusrules]
    verbs: [get, list, watch, create, patch, delete]
  # To say on which nodes the exporter fails, and why its pods are refused.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  # To strip the Kepler operator's owner reference. A Role reaches only its own Namespace. Some clusters let only those
  # who may delete an object change its owners; a status cannot be deleted, so that right does nothing else.
  - apiGroups: [""]
    resources: [namespaces/status]
    verbs: [patch, delete]
  {{- if eq . $.Release.Namespace }}
  # The right to create cannot be limited to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease }}]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote . }}
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list $ "Role" "operator") }}
{{- end }}
{{- end }}
