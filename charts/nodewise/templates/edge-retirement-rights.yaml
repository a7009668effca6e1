{{- /*
For the hook retire-edge, whose account exists only while it runs. The hook cannot bring these itself: a revision
without edge support, which runs it, would then grant them in clusters that never had any.
*/ -}}

{{- if and .Values.edge.enabled .Values.operator.enabled }}
{{- $this := list . "edge-end" }}
{{- $components := list . "edge-components" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  - apiGroups: [operator.openyurt.io]
    resources: [yurtclusters]
    resourceNames: [cluster]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, delete]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ include "nodewise.name" (list . "operator") }}]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # After a refusal, Helm's record of the release would block every upgrade.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, patch, delete]
{{- range list
  (list "ClusterRole" $this "" "edge-end")
  (list "Role" $this .Release.Namespace "edge-end")
  (list "ClusterRole" $components "" "edge-end-components")
  (list "Role" $components "kube-system" "edge-end-components")
}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ first . }}Binding
metadata:
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "nodewise.clusterMetadata" (list $ (last .)) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ first . }}
  name: {{ include "nodewise.name" (index . 1) }}
subjects:
  - kind: ServiceAccount
    namespace: {{ $.Release.Namespace | quote }}
    name: {{ include "nodewise.name" (list $ "retire-edge") }}
{{- end }}
{{- end }}
