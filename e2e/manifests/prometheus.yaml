# A Prometheus in the namespace monitoring that finds the exporters through their Service.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: prometheus, namespace: nodewise}
rules:
  - apiGroups: [""]
    resources: [endpoints, pods, services]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: prometheus, namespace: nodewise}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: prometheus}
subjects:
  - {kind: ServiceAccount, name: default, namespace: monitoring}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus, namespace: monitoring}
data:
  prometheus.yaml: |
    scrape_configs:
      - job_name: nodewise
        scrape_interval: 2s
        kubernetes_sd_configs:
          - role: endpoints
            namespaces: {names: [nodewise]}
        relabel_configs:
          - {source_labels: [__meta_kubernetes_service_name], regex: kepler, action: keep}
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus, namespace: monitoring}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: prometheus
      image: localhost/nodewise-toolbox:1
      command: [prometheus, --config.file=/config/prometheus.yaml, --storage.tsdb.path=/data]
      volumeMounts:
        - {name: config, mountPath: /config}
        - {name: data, mountPath: /data}
  volumes:
    - {name: config, configMap: {name: prometheus}}
    - {name: data, emptyDir: {}}
