# What the benchmarks need in their cluster, besides the CRDs.
apiVersion: v1
kind: Namespace
metadata: {name: bench}
---
# No controller runs that would make it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: bench}
---
# Whichever daemon is being measured is this user.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: measured}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: measured}]
---
# It has a pod's priority, and the API server counts its requests under this name.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: measured}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: workload-low}
  rules:
    - subjects: [{kind: User, user: {name: measured}}]
      resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], clusterScope: true, namespaces: ["*"]}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
