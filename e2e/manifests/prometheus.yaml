# A Prometheus for the tests, which make its ConfigMap.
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
