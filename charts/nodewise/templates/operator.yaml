{{- if .Values.operator.enabled }}
{{- $this := list . "operator" }}
{{- $power := include "nodewise.power" . | fromJson }}
{{- $replicas := int .Values.operator.replicaCount }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ gt $replicas 1 | ternary 1 0 }}}
  selector:
    matchLabels:
      {{- include "nodewise.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nodewise.labels" $this | nindent 8 }}
    spec:
      {{- include "nodewise.pod" (list . (include "nodewise.operatorValues" . | fromJson) "operator") | nindent 6 }}
      {{- if gt $replicas 1 }}
      {{- include "nodewise.spread" $this | nindent 6 }}
      {{- end }}
      containers:
        - {{- include "nodewise.container" $this | nindent 10 }}
          {{- include "nodewise.probes" 8080 | nindent 10 }}
          args:
            - --leader-elect
            {{- if .Values.operator.ignoreRivals }}
            - --ignore-rivals
            {{- end }}
            {{- if .Values.edge.enabled }}
            - --edge
            {{- end }}
            - --health-probe-bind-address=:8080
            - {{ printf "--kepler.image=%s" (include "nodewise.image" .) | quote }}
            - --kepler.image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --kepler.image-pull-secret={{ . }}
            {{- end }}
            {{- if .Values.power.namespace }}
            - --deployment-namespace={{ .Values.power.namespace }}
            {{- else if eq $power.madeKind "PowerMonitor" }}
            {{- /* The operator's own choice. But the one that is being replaced may see the resource first, and know fewer namespaces. */}}
            - --power-monitor.deployment-namespace={{ $power.namespaceOf.PowerMonitor }}
            {{- end }}
            {{- range rest $power.namespaces }}
            - --watch-namespaces={{ . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
{{- end }}
