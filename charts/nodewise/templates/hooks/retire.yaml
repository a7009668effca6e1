{{- define "nodewise.retireClusterRules" }}
- apiGroups: [kepler.system.sustainable.computing.io]
  resources: [keplers, powermonitors, keplerinternals, powermonitorinternals]
  verbs: [list, patch]
- apiGroups: [kepler.system.sustainable.computing.io]
  resources: [keplers]
  resourceNames: [kepler]
  verbs: [get, delete]
- apiGroups: [kepler.system.sustainable.computing.io]
  resources: [powermonitors]
  resourceNames: [power-monitor]
  verbs: [get, delete]
# To strip the Kepler operator's owner references, before the finalizers that guard them are released.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list]
- apiGroups: [""]
  resources: [namespaces/status]
  verbs: [patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [nodewise-exporter, nodewise-exporter-tokens]
  verbs: [get, delete]
{{- end }}

{{- define "nodewise.retireRules" }}
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [{{ . }}]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [{{ . }}]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{- /* The operator goes at an uninstall, and at an upgrade that turns it off. */}}
{{- $operator := include "nodewise.name" (list . "operator") }}
{{- if or .Values.operator.enabled (lookup "apps/v1" "Deployment" .Release.Namespace $operator) }}
{{- include "nodewise.hook" (dict
  "root" .
  "name" "retire"
  "events" (.Values.operator.enabled | ternary "pre-delete" "pre-upgrade")
  "args" (list "retire" "--release" .Release.Name "--deployment" $operator)
  "clusterRules" (include "nodewise.retireClusterRules" .)
  "rules" (include "nodewise.retireRules" $operator)
) }}
{{- end }}
