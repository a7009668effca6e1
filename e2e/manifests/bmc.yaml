# The least that passes for a BMC. The tests fill in its login and its power. It has no sessions, only Basic.
apiVersion: v1
kind: ConfigMap
metadata: {name: bmc, namespace: default}
data:
  httpd.conf: /redfish:LOGIN
  root: '{"Chassis": {"@odata.id": "/redfish/v1/Chassis"}}'
  list: '{"Members": [{"@odata.id": "/redfish/v1/Chassis/1"}]}'
  chassis: '{"Id": "1", "ChassisType": "RackMount", "Power": {"@odata.id": "/redfish/v1/Chassis/1/Power"}}'
  power: '{"PowerControl": [{"MemberId": "0", "Name": "System", "PowerConsumedWatts": WATTS}]}'
---
apiVersion: v1
kind: Pod
metadata: {name: bmc, namespace: default}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: httpd
      image: localhost/nodewise-toolbox:1
      command: [busybox, httpd, -f, -p, "8000", -h, /bmc, -c, /bmc/httpd.conf]
      volumeMounts:
        - {name: files, mountPath: /bmc}
  volumes:
    - name: files
      configMap:
        name: bmc
        items:
          - {key: httpd.conf, path: httpd.conf}
          - {key: root, path: redfish/v1/index.html}
          - {key: list, path: redfish/v1/Chassis/index.html}
          - {key: chassis, path: redfish/v1/Chassis/1/index.html}
          - {key: power, path: redfish/v1/Chassis/1/Power}
