{{- $power := include "nodewise.power" . | fromJson }}
{{- if $power.makesNamespace }}
# Users of a PowerMonitor keep their Secrets and ConfigMaps here, so Helm must never delete it.
apiVersion: v1
kind: Namespace
metadata:
  name: power-monitor
  labels: {pod-security.kubernetes.io/enforce: privileged}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}

{{- with $kind := $power.madeKind }}
{{- $exporter := $.Values.exporter }}
---
apiVersion: kepler.system.sustainable.computing.io/v1alpha1
kind: {{ $kind }}
metadata:
  name: {{ kebabcase $kind }}
  labels:
    {{- include "nodewise.labels" (list $ "exporter") | nindent 4 }}
spec:
  {{- if eq $kind "Kepler" }}
  exporter:
    metricLevels: {{ toJson $exporter.metricLevels }}
    legacyMetrics: {{ $exporter.legacyMetrics | default false }}
  {{- else }}
  kepler:
    config:
      metricLevels: {{ toJson $exporter.metricLevels }}
  {{- end }}
    {{- with include "nodewise.setFields" $exporter.serviceMonitor }}
    serviceMonitor: {{ . }}
    {{- end }}
    deployment:
      {{- if eq $kind "Kepler" }}
      port: {{ $exporter.port | default 9103 | int }}
      {{- end }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") ($exporter.nodeSelector | default dict) | toJson }}
      tolerations: {{ $exporter.tolerations | default list | toJson }}
      {{- with $exporter.resources }}
      resources: {{ toJson . }}
      {{- end }}
      {{- with $exporter.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with $exporter.priorityClassName | default $.Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with include "nodewise.setFields" $exporter.security }}
      security: {{ . }}
      {{- end }}
{{- end }}
