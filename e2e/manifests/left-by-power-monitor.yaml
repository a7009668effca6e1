# The parts of the Kepler operator v0.24.0's exporter, in the mode rbac, that matter to a takeover. The tests add labels
# and owners.
apiVersion: v1
kind: ConfigMap
metadata: {name: power-monitor}
data: {config.yaml: "kube: {podInformer: {mode: kubelet}}"}
---
apiVersion: v1
kind: Secret
metadata: {name: power-monitor-kube-rbac-proxy-config}
stringData: {config.yaml: "authorization: {static: []}"}
---
apiVersion: v1
kind: Service
metadata:
  name: power-monitor
  annotations: {service.beta.openshift.io/serving-cert-secret-name: power-monitor-tls}
spec:
  clusterIP: None
  ports: [{name: https, port: 8443, targetPort: https}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: power-monitor}
spec:
  template:
    metadata:
      annotations: {powermonitor.sustainable.computing.io/config-map-hash-power-monitor: "1"}
    spec:
      serviceAccountName: power-monitor
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector: {kubernetes.io/os: linux, pool: b}
      tolerations: [{operator: Exists}]
      containers:
        - name: power-monitor
          image: localhost/theirs:1
          imagePullPolicy: Always
          command: [/usr/bin/kepler, --config.file=/etc/kepler/config.yaml, --web.listen-address=127.0.0.1:28282]
          ports: [{name: http, containerPort: 28282}]
          securityContext: {capabilities: {drop: [ALL], add: [SYS_PTRACE]}}
          volumeMounts:
            - {name: procfs, mountPath: /host/proc, readOnly: true}
            - {name: cfm, mountPath: /etc/kepler}
        - name: kube-rbac-proxy
          image: localhost/theirs:1
          ports: [{name: https, containerPort: 8443}]
          volumeMounts:
            - {name: power-monitor-tls, mountPath: /etc/tls/private, readOnly: true}
            - {name: power-monitor-kube-rbac-proxy-config, mountPath: /etc/kube-rbac-proxy, readOnly: true}
      volumes:
        - {name: procfs, hostPath: {path: /proc}}
        - {name: cfm, configMap: {name: power-monitor}}
        - {name: power-monitor-tls, secret: {secretName: power-monitor-tls}}
        - {name: power-monitor-kube-rbac-proxy-config, secret: {secretName: power-monitor-kube-rbac-proxy-config}}
