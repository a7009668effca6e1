{{- if .Values.master.enabled }}
{{- $this := list . "master" }}
{{- $master := .Values.master }}
{{- $elects := gt (int $master.replicaCount) 1 }}
{{- include "nodewise.configMap" $this }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
spec:
  replicas: {{ int $master.replicaCount }}
  {{- if $elects }}
  # Both limits are given, or the API server's defaults would stay behind and forbid a return to Recreate.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  {{- else }}
  # There is no leader election, so two must never run at once.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "nodewise.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "nodewise.featurePodMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodewise.pod" (list . $master "master") | nindent 6 }}
      {{- if $elects }}
      {{- include "nodewise.spread" $this | nindent 6 }}
      {{- end }}
      containers:
        - {{- include "nodewise.container" $this | nindent 10 }}
          {{- include "nodewise.probes" $master.port | nindent 10 }}
          args:
            {{- if $elects }}
            - -enable-leader-election
            {{- end }}
            {{- if $master.enableTaints }}
            - -enable-taints
            {{- end }}
            {{- range $flag, $value := dict
              "instance" $master.instance
              "extra-label-ns" (join "," $master.extraLabelNs)
              "deny-label-ns" (join "," $master.denyLabelNs)
              "resync-period" $master.resyncPeriod
              "nfd-api-parallelism" (int $master.nfdApiParallelism)
            }}
            {{- if $value }}
            - {{ printf "-%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- include "nodewise.featureArgs" $this | nindent 12 }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts:
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ include "nodewise.name" $this }}}}
{{- end }}
