{{- /* All workers share one account, so RBAC alone would let each of them speak for every node. */ -}}

{{- if and .Values.worker.enabled .Values.worker.admissionPolicy }}
{{- $this := list . "worker" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nfd.k8s-sigs.io]
        apiVersions: ["*"]
        resources: [nodefeatures]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-our-worker
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "nodewise.name" $this }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    # A create has no old object, and a delete no new one.
    - name: names
      expression: "[object, oldObject].filter(each, each != null).map(each, string(each.metadata.name))"
    - name: targets
      expression: >-
        [object, oldObject].filter(each, each != null)
        .map(each, string(each.metadata.?labels[?'nfd.node.kubernetes.io/node-name'].orValue('')))
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: a worker may write only with its pod's own token, and this one names no node
    - expression: variables.names.all(name, name == variables.node)
      reason: Forbidden
      messageExpression: >-
        'the worker of the node ' + variables.node + ' may write only the NodeFeature of that name'
    # A name that is too long for a label is cut, and ends in a hash. CEL cannot compute that, so its form is checked,
    # and that it does not change.
    - expression: >-
        variables.targets.all(target, size(variables.node) <= 63 ? target == variables.node :
        target == variables.targets[0] && target.startsWith(variables.node.substring(0, 46)) &&
        target.matches('^.{46}-[0-9a-f]{16}$'))
      reason: Forbidden
      messageExpression: >-
        'the worker of the node ' + variables.node + ' may write only a NodeFeature whose label ' +
        'nfd.node.kubernetes.io/node-name names that node, both before and after the change'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodewise.clusterMetadata" $this | nindent 2 }}
spec:
  policyName: {{ include "nodewise.name" $this }}
  validationActions: [Deny]
{{- end }}
