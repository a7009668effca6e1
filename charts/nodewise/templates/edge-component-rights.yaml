{{- /* What the operator may do for OpenYurt's components. Each right is limited to the names of their objects. */ -}}

{{- if and .Values.edge.enabled .Values.operator.enabled }}
{{- $this := list . "edge-components" }}
{{- /* It creates by server-side apply, which can be limited to a name. */}}
{{- $keep := "[get, list, watch, create, patch, delete]" }}
{{- $global := list "nodewise-yurt-hub" "nodewise-yurt-tunnel-server" "nodewise-yurt-tunnel-agent" "nodewise-yurt-tunnel-kubelets" "nodewise-yurt-manager" "nodewise-yurt-manager-certificates" }}
{{- $local := list "nodewise-yurt-hub-system" "nodewise-yurt-tunnel-server-system" "nodewise-yurt-tunnel-agent-system" "nodewise-yurt-manager-system" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  # It can bind the components' roles, and change none.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ concat $global $local | toJson }}
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ toJson $global }}
    verbs: [bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: {{ toJson $global }}
    verbs: {{ $keep }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [yurt-manager-mutating-webhook-configuration, yurt-manager-validating-webhook-configuration]
    verbs: {{ $keep }}
  # To see whether yurt-manager's kinds are there.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodepools.apps.openyurt.io, nodebuckets.apps.openyurt.io, yurtappsets.apps.openyurt.io]
    verbs: [get, list, watch]
  # To see whether upstream's operator, or someone else's yurt-manager, still runs.
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    resourceNames: [yurt-operator-manager, yurt-operator-agent, yurt-manager]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: kube-system
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ toJson $local }}
    verbs: [bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: {{ toJson $local }}
    verbs: {{ $keep }}
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    resourceNames: [yurt-tunnel-server, yurt-tunnel-agent, yurt-manager]
    verbs: {{ $keep }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [yurt-hub-cfg, yurt-tunnel-server-cfg, yurt-tunnel-nodes]
    verbs: {{ $keep }}
  - apiGroups: [""]
    resources: [services]
    resourceNames: [x-tunnel-server-svc, x-tunnel-server-internal-svc, x-tunnel-server-svc-nodeport, yurt-manager-webhook-service]
    verbs: {{ $keep }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: {{ concat (list "yurt-tunnel-server" "yurt-tunnel-agent" "yurt-manager") (include "nodewise.yurtControllerAccounts" . | fromYamlArray) | toJson }}
    verbs: {{ $keep }}
  # To check the addresses in a tunnel server's certificate.
  - apiGroups: [""]
    resources: [endpoints]
    resourceNames: [x-tunnel-server-svc]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tunnel-dns-controller, yurt-manager]
    verbs: [get, create, patch, delete]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- if eq $kind "Role" }}
  namespace: kube-system
  {{- end }}
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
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
