# One pod that keeps a CPU busy, and one that sleeps.
apiVersion: v1
kind: Pod
metadata:
  name: busy
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: spin
      image: localhost/nodewise-toolbox:1
      command: [sh, -c, "while :; do :; done"]
---
apiVersion: v1
kind: Pod
metadata:
  name: idle
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: sleep
      image: localhost/nodewise-toolbox:1
