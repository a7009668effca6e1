{{- if .Values.worker.enabled }}
{{- $this := list . "worker" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
rules:
  # For the UID of the Node that is to own the NodeFeature.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "ClusterRole" "worker") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
rules:
  # Some clusters let only those who may delete an object change its owner.
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
{{ include "nodewise.binding" (list . "Role" "worker") }}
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
      labels:
        {{- include "nodewise.labels" $this | nindent 8 }}
    spec:
      {{- include "nodewise.pod" (list . .Values.worker "worker") | nindent 6 }}
      containers:
        - {{- include "nodewise.container" $this | nindent 10 }}
          {{- include "nodewise.probes" . | nindent 10 }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          volumeMounts:
            - {name: boot, mountPath: /host-boot, readOnly: true}
            - {name: lib, mountPath: /host-lib, readOnly: true}
            - {name: os-release, mountPath: /host-etc/os-release, readOnly: true}
            - {name: sys, mountPath: /host-sys, readOnly: true}
            - {name: usr-lib, mountPath: /host-usr/lib, readOnly: true}
      volumes:
        - {name: boot, hostPath: {path: /boot}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: os-release, hostPath: {path: /etc/os-release, type: File}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: usr-lib, hostPath: {path: /usr/lib}}
{{- end }}
