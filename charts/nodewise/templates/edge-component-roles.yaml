{{- /*
The roles of OpenYurt's components. None grants anything until the operator binds it, which it does while the component
is on. It binds those whose names end in -system in the namespace kube-system alone.
*/ -}}

{{- define "nodewise.yurtRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodewise-yurt-{{ last . }}
  labels:
    {{- include "nodewise.labels" (list (first .) "edge-components") | nindent 4 }}
{{- end }}

{{- define "nodewise.yurtControllerAccounts" -}}
- yurt-manager-csr-approver-controller
- yurt-manager-daemon-pod-updater-controller
- yurt-manager-node-bucket-controller
- yurt-manager-nodepool-controller
- yurt-manager-pod-binding-controller
- yurt-manager-service-topology-endpoints-controller
- yurt-manager-service-topology-endpointslice-controller
- yurt-manager-yurt-app-set-controller
{{- end }}

{{- if and .Values.edge.enabled .Values.operator.enabled }}
{{ include "nodewise.yurtRole" (list . "hub") }}
# A hub also has the rights of its node.
rules:
  # It lists these once, for kube-proxy and any other client on the node.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # To keep a Service's traffic within a pool.
  - apiGroups: [apps.openyurt.io]
    resources: [nodepools, nodebuckets]
    verbs: [list, watch]
  # To drop from its cache the events that have expired.
  - apiGroups: [""]
    resources: [events]
    verbs: [get]
{{ include "nodewise.yurtRole" (list . "hub-system") }}
rules:
  # It finds its settings by a label, which no rule can be limited to.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]

{{ include "nodewise.yurtRole" (list . "tunnel-server") }}
rules:
  # To find the node that a request is for.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get, list, watch]
{{ include "nodewise.yurtRole" (list . "tunnel-server-system") }}
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [endpoints, configmaps]
    resourceNames: [x-tunnel-server-svc, yurt-tunnel-server-cfg]
    verbs: [get, list, watch]
  # It adds the ports that its settings name, and publishes the nodes' names for DNS.
  - apiGroups: [""]
    resources: [services, configmaps]
    resourceNames: [x-tunnel-server-internal-svc, yurt-tunnel-nodes]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tunnel-dns-controller]
    verbs: [get, update]
{{ include "nodewise.yurtRole" (list . "tunnel-kubelets") }}
# What a kubelet lets a request do that comes through the tunnel. It is bound only while the tunnel is open.
rules:
  - apiGroups: [""]
    resources: [nodes/proxy, nodes/log, nodes/metrics, nodes/stats]
    verbs: [get, create]
{{ include "nodewise.yurtRole" (list . "tunnel-agent") }}
rules:
  # To find a cloud node to dial.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get, list, watch]
{{ include "nodewise.yurtRole" (list . "tunnel-agent-system") }}
rules:
  - apiGroups: [""]
    resources: [services, endpoints]
    resourceNames: [x-tunnel-server-svc]
    verbs: [get]

{{ include "nodewise.yurtRole" (list . "manager") }}
# This one is broad: a YurtAppSet makes workloads in any namespace. The manager can act as any of its controllers, so
# they share it.
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch, update]
  # To upgrade a DaemonSet's pods around the nodes that are cut off.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [update]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  # To have the hubs filter a Service's addresses anew when its topology changes.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [list, watch, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, patch]
  - apiGroups: [apps.openyurt.io]
    resources: [nodepools, yurtappsets]
    verbs: [list, watch]
  # Some clusters ask for the finalizers before an object may be named as a blocking owner.
  - apiGroups: [apps.openyurt.io]
    resources: [nodepools/status, nodepools/finalizers, yurtappsets/status, yurtappsets/finalizers]
    verbs: [update]
  - apiGroups: [apps.openyurt.io]
    resources: [nodebuckets]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, controllerrevisions]
    verbs: [list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To publish the authority of its webhooks' certificate.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [yurt-manager-mutating-webhook-configuration, yurt-manager-validating-webhook-configuration]
    verbs: [get, update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodepools.apps.openyurt.io, yurtappsets.apps.openyurt.io, gateways.raven.openyurt.io]
    verbs: [update]
{{ include "nodewise.yurtRole" (list . "manager-system") }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: {{ include "nodewise.yurtControllerAccounts" . | fromYamlArray | toJson }}
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: {{ include "nodewise.yurtControllerAccounts" . | fromYamlArray | toJson }}
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [yurt-manager]
    verbs: [get, update]
{{ include "nodewise.yurtRole" (list . "manager-certificates") }}
# It is bound only while the manager's own approver is asked for.
rules:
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
{{- end }}
