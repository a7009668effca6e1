{{- if and .Values.edge.enabled .Values.operator.enabled }}
{{- $this := list . "edge" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  - apiGroups: [operator.openyurt.io]
    resources: [yurtclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [operator.openyurt.io]
    resources: [yurtclusters/status]
    verbs: [patch, update]
  # To give a converted Node OpenYurt's label and annotation.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # To keep the pods of a cut-off edge node from being evicted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # Each hub asks for a client certificate and a serving one.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client, kubernetes.io/kubelet-serving]
    verbs: [approve]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # Only for a dry run, to learn whether admission would refuse a Job's pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # The nodes' records.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
{{- range $kind, $metadata := dict "ClusterRole" "nodewise.clusterMetadata" "Role" "nodewise.metadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include $metadata $this | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "nodewise.name" $this }}
subjects:
  - kind: ServiceAccount
    namespace: {{ $.Release.Namespace | quote }}
    name: {{ include "nodewise.name" (list $ "operator") }}
{{- end }}
{{- end }}
