# Node Feature Discovery 0.19, with the commands, labels, mounts and rights that its chart gives it under the NVIDIA GPU
# operator: one account for both daemons. The tests fill in the words in capitals from NVIDIA's values.
apiVersion: v1
kind: ServiceAccount
metadata: {name: node-feature-discovery, namespace: gpu-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: stock-nfd}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules, nodefeaturegroups], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: stock-nfd}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stock-nfd}
subjects: [{kind: ServiceAccount, name: node-feature-discovery, namespace: gpu-operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nfd-worker, namespace: gpu-operator}
rules:
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [get, create, update, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nfd-worker, namespace: gpu-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nfd-worker}
subjects: [{kind: ServiceAccount, name: node-feature-discovery, namespace: gpu-operator}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nfd, namespace: gpu-operator}
data:
  nfd-master.conf: MASTER_CONFIG
  nfd-worker.conf: WORKER_CONFIG
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nfd-master, namespace: gpu-operator}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: node-feature-discovery, role: master}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-feature-discovery, role: master}
    spec:
      serviceAccountName: node-feature-discovery
      priorityClassName: PRIORITY_CLASS
      containers:
        - name: master
          image: localhost/upstream-nfd:1
          command: [nfd-master]
          args: [-port=8080]
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 1}
          volumeMounts:
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
      volumes:
        - {name: config, configMap: {name: nfd}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nfd-worker, namespace: gpu-operator}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: node-feature-discovery, role: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-feature-discovery, role: worker}
    spec:
      serviceAccountName: node-feature-discovery
      priorityClassName: PRIORITY_CLASS
      tolerations: WORKER_TOLERATIONS
      containers:
        - name: worker
          image: localhost/upstream-nfd:1
          command: [nfd-worker]
          args: ["-owner-refs=pod,ds", -port=8080]
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 1}
          volumeMounts:
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
            - {name: features, mountPath: /etc/kubernetes/node-feature-discovery/features.d, readOnly: true}
            - {name: boot, mountPath: /host-boot, readOnly: true}
            - {name: lib, mountPath: /host-lib, readOnly: true}
            - {name: os-release, mountPath: /host-etc/os-release, readOnly: true}
            - {name: swaps, mountPath: /host-proc/swaps, readOnly: true}
            - {name: sys, mountPath: /host-sys, readOnly: true}
            - {name: usr-lib, mountPath: /host-usr/lib, readOnly: true}
      volumes:
        - {name: config, configMap: {name: nfd}}
        - {name: features, hostPath: {path: /etc/kubernetes/node-feature-discovery/features.d}}
        - {name: boot, hostPath: {path: /boot}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: os-release, hostPath: {path: /etc/os-release}}
        - {name: swaps, hostPath: {path: /proc/swaps}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: usr-lib, hostPath: {path: /usr/lib}}
