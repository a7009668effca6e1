{{- define "nodewise.retireClusterRules" }}
- apiGroups: [kepler.system.sustainable.computing.io]
  resources: [keplers, keplerinternals]
  verbs: [list, patch]
- apiGroups: [kepler.system.sustainable.computing.io]
  resources: [keplers]
  resourceNames: [kepler]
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
