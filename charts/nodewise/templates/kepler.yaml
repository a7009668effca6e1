{{- if and .Values.operator.enabled .Values.exporter.enabled (not (include "nodewise.hasUsersKepler" .)) }}
apiVersion: kepler.system.sustainable.computing.io/v1alpha1
kind: Kepler
metadata:
  name: kepler
  labels:
    {{- include "nodewise.labels" (list . "exporter") | nindent 4 }}
spec:
  exporter:
    metricLevels: {{ toJson .Values.exporter.metricLevels }}
    deployment:
      port: {{ .Values.exporter.port }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (.Values.exporter.nodeSelector | default dict) | toJson }}
      tolerations: {{ .Values.exporter.tolerations | default list | toJson }}
{{- end }}
