{{- if .Values.operator.enabled }}
{{- $this := list . "operator" }}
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
    resources: [keplers]
    verbs: [list, watch, patch]
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplerinternals]
    verbs: [get, list, watch, patch]
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplerinternals]
    resourceNames: [kepler]
    verbs: [create, delete]
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplers/status, keplerinternals/status]
    verbs: [patch]
  # Some clusters ask for this before an object may be named as a blocking owner.
  - apiGroups: [kepler.system.sustainable.computing.io]
    resources: [keplers/finalizers, keplerinternals/finalizers]
    verbs: [update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [nodewise-exporter]
    verbs: [get, list, watch, create, patch, delete]
  # It can give the exporter only rights that it has itself.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "ClusterRole" "operator") }}
{{- range prepend (.Values.operator.namespaces | default list) .Release.Namespace | uniq }}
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
    resources: [services, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  # To say why the exporter's pods are refused.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote . }}
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list $ "Role" "operator") }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
spec:
  # There is no leader election, so two must never run at once.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "nodewise.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nodewise.labels" $this | nindent 8 }}
    spec:
      {{- include "nodewise.pod" (list . .Values.operator "operator") | nindent 6 }}
      containers:
        - {{- include "nodewise.container" $this | nindent 10 }}
          {{- include "nodewise.probes" 8080 | nindent 10 }}
          args:
            - --health-probe-bind-address=:8080
            - {{ printf "--kepler.image=%s" (include "nodewise.image" .) | quote }}
            - --kepler.image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --kepler.image-pull-secret={{ . }}
            {{- end }}
            {{- range .Values.operator.namespaces }}
            - --watch-namespaces={{ . }}
            {{- end }}
{{- end }}
