{{/* What the master and the worker share. */}}

{{- define "nodewise.configMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodewise.metadata" . | nindent 2 }}
data:
  nfd-{{ last . }}.conf: {{ include "nodewise.config" . | quote }}
{{- end }}

{{- define "nodewise.config" -}}
{{ (get (first .).Values (last .)).config | default dict | toYaml }}
{{ end }}

{{- define "nodewise.featurePodMetadata" -}}
labels:
  {{- include "nodewise.labels" . | nindent 2 }}
annotations:
  checksum/config: {{ include "nodewise.config" . | sha256sum | quote }}
{{- end }}

{{/* The arguments that come last, so that extraArgs has the last word. */}}
{{- define "nodewise.featureArgs" -}}
{{- $values := get (first .).Values (last .) -}}
- -port={{ int $values.port }}
{{- range $gate, $isOn := (first .).Values.featureGates }}
- -feature-gates={{ $gate }}={{ $isOn }}
{{- end }}
{{- range $values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
