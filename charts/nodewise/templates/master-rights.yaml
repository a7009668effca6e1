{{- if .Values.master.enabled }}
{{- $this := list . "master" }}
{{- $lease := "nfd-master.nfd.kubernetes.io" }}
{{- $instance := .Values.master.instance | default "" | lower | replace "." "-" }}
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
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # It deletes those whose node is gone.
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, watch, delete]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturerules, nodefeaturegroups]
    verbs: [list, watch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturerules/status, nodefeaturegroups/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Pods and Leases give a rival master away.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease }}]
    verbs: [list, watch]
  {{- if pick .Values.master "config" "extraArgs" | toJson | regexMatch "(?i)nodeFeatureNamespaceSelector" }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "ClusterRole" "master") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
rules:
  # The right to create cannot be limited to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ list "nodewise-brake" $instance | compact | join "-" }}]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "Role" "master") }}
{{- end }}
