{{- define "nodewise.crdRules" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    {{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
    - {{ base $path | trimSuffix ".yaml" }}
    {{- end }}
  verbs: [get, create, patch]
{{- end }}

{{- /* An install needs it too, where an earlier release or an upstream tool has left its CRDs. */}}
{{- if and .Values.upgradeCrds (include "nodewise.hasStaleCrds" .) }}
{{- include "nodewise.hook" (dict
  "root" .
  "name" "crds"
  "events" "pre-install,pre-upgrade"
  "args" (list "apply-crds")
  "clusterRules" (include "nodewise.crdRules" .)
) }}
{{- end }}
