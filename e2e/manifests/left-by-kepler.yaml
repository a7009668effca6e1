# The parts of the Kepler operator v0.17.0's exporter that matter to a takeover. The tests add labels and owners.
apiVersion: v1
kind: ConfigMap
metadata: {name: kepler}
data: {BIND_ADDRESS: "0.0.0.0:9103", KEPLER_LOG_LEVEL: "1"}
---
apiVersion: v1
kind: Service
metadata: {name: kepler}
spec:
  clusterIP: None
  ports: [{name: http, port: 9103, targetPort: 9103}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: kepler}
spec:
  endpoints: [{port: http, interval: 3s}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: kepler}
spec:
  groups: [{name: kepler.rules, rules: []}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kepler}
spec:
  template:
    metadata:
      annotations: {kepler.system.sustainable.computing.io/redfish-secret-ref: "1"}
    spec:
      serviceAccountName: kepler
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector: {kubernetes.io/os: linux, pool: a}
      tolerations: [{operator: Exists}]
      containers:
        - name: kepler
          image: localhost/theirs:1
          command: [/usr/bin/kepler, -address, "0.0.0.0:9103", -v=$(KEPLER_LOG_LEVEL)]
          env: [{name: KEPLER_LOG_LEVEL, valueFrom: {configMapKeyRef: {name: kepler, key: KEPLER_LOG_LEVEL}}}]
          ports: [{name: http, containerPort: 9103}]
          securityContext: {privileged: true}
          livenessProbe: {httpGet: {path: /healthz, port: 9103}, periodSeconds: 60}
          volumeMounts:
            - {name: lib-modules, mountPath: /lib/modules, readOnly: true}
            - {name: cfm, mountPath: /etc/kepler/kepler.config}
            - {name: redfish-cred, mountPath: /etc/redfish, readOnly: true}
      volumes:
        - {name: lib-modules, hostPath: {path: /lib/modules}}
        - {name: cfm, configMap: {name: kepler}}
        - {name: redfish-cred, secret: {secretName: mine}}
