{{- /* To see whether edge support is on. If it is, edge-retirement-rights.yaml gives the rest. */}}
{{- define "nodewise.retireEdgeRules" }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: [{{ include "nodewise.name" (list . "edge") }}]
  verbs: [get]
{{- end }}

{{- /*
Edge support ends at an uninstall, and at an upgrade or a rollback to a revision without it. An uninstall runs the hooks
of the latest revision, which may be one that failed to turn it off.
*/}}
{{- $events := "pre-delete" }}
{{- if not .Values.edge.enabled }}
{{- /* Where lookups find nothing, as under Argo CD, only the Job can tell whether it was on. */}}
{{- $mayBeOn := or (include "nodewise.edge.isOn" .) (not (lookup "v1" "Namespace" "" "default")) }}
{{- $events = ternary "pre-delete,pre-rollback" "pre-delete,pre-rollback,pre-upgrade" (empty $mayBeOn) }}
{{- end }}
{{- include "nodewise.hook" (dict
  "root" .
  "name" "retire-edge"
  "isGuard" true
  "events" $events
  "args" (list
    "retire-edge"
    "--release" .Release.Name
    "--deployment" (include "nodewise.name" (list . "operator"))
    "--role" (include "nodewise.name" (list . "edge"))
  )
  "rules" (include "nodewise.retireEdgeRules" .)
) }}
