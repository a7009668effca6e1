{{- if .Values.master.enabled }}
{{- $this := list . "master" }}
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
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "ClusterRole" "master") }}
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
      {{- include "nodewise.pod" (list . .Values.master "master") | nindent 6 }}
      containers:
        - {{- include "nodewise.container" $this | nindent 10 }}
          {{- include "nodewise.probes" . | nindent 10 }}
{{- end }}
