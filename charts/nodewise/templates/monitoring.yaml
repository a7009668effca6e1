{{- if .Values.operator.enabled }}
{{- $values := .Values.monitoring }}
{{- if $values.dashboard.enabled }}
{{- $this := list . "dashboard" }}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "nodewise.name" $this }}
  labels:
    {{- merge (include "nodewise.labels" $this | fromYaml) ($values.dashboard.labels | default dict) | toYaml | nindent 4 }}
  {{- with $values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  nodewise.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- if $values.alerts.enabled }}
{{- $this := list . "alerts" }}
{{- $labels := merge (include "nodewise.labels" $this | fromYaml) ($values.alerts.labels | default dict) }}
{{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "nodewise.name" $this }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor" }}
---
# The operator has the exporters scraped, but the alerts need its own series too.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "nodewise.name" (list . "operator") }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nodewise.selector" (list . "operator") | nindent 6 }}
  podMetricsEndpoints:
    - {port: http, interval: 1m}
{{- end }}
{{- end }}
{{- end }}
