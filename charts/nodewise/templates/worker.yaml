{{- if .Values.worker.enabled }}
{{- $this := list . "worker" }}
{{- $worker := .Values.worker }}
{{- $directory := "/etc/kubernetes/node-feature-discovery" }}
{{- include "nodewise.configMap" $this }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodewise.selector" $this | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      {{- include "nodewise.featurePodMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodewise.pod" (list . $worker "worker") | nindent 6 }}
      {{- if $worker.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - {{- include "nodewise.container" $this | nindent 10 }}
          {{- include "nodewise.probes" $worker.port | nindent 10 }}
          args:
            {{- include "nodewise.featureArgs" $this | nindent 12 }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts:
            - {name: config, mountPath: {{ $directory }}, readOnly: true}
            - {name: features, mountPath: {{ $directory }}/features.d, readOnly: true}
            - {name: boot, mountPath: /host-boot, readOnly: true}
            - {name: lib, mountPath: /host-lib, readOnly: true}
            - {name: os-release, mountPath: /host-etc/os-release, readOnly: true}
            - {name: swaps, mountPath: /host-proc/swaps, readOnly: true}
            - {name: sys, mountPath: /host-sys, readOnly: true}
            - {name: usr-lib, mountPath: /host-usr/lib, readOnly: true}
            {{- if $worker.mountUsrSrc }}
            - {name: usr-src, mountPath: /host-usr/src, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "nodewise.name" $this }}}}
        - {name: features, hostPath: {path: {{ $directory }}/features.d, type: DirectoryOrCreate}}
        - {name: boot, hostPath: {path: /boot}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: os-release, hostPath: {path: /etc/os-release, type: File}}
        - {name: swaps, hostPath: {path: /proc/swaps}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: usr-lib, hostPath: {path: /usr/lib}}
        {{- if $worker.mountUsrSrc }}
        - {name: usr-src, hostPath: {path: /usr/src}}
        {{- end }}
{{- end }}
