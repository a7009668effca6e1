{{- /*
The operator binds these to the exporters' accounts, and cannot change them. An exporter of the user's outlives the
release and still needs them, so Helm keeps them, and the retire Job deletes them once no exporter is left.
*/ -}}

{{- if .Values.operator.enabled }}
{{- range $name, $rule := dict
  "nodewise-exporter" (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch"))
  "nodewise-exporter-tokens" (dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create"))
}}
{{- if ne (include "nodewise.owner" (list $ (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $name))) "other" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodewise.labels" (list $ "exporter") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
rules:
  - {{ toJson $rule }}
{{- end }}
{{- end }}
{{- end }}
