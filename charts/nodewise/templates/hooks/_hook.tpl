{{/*
A Job that runs the operator's binary, with an account and rights that exist only meanwhile.
Takes a dict: root, name, events, args, clusterRules and, if it needs any in the namespace, rules.
*/}}
{{- define "nodewise.hook" -}}
{{- $this := list .root .name }}
{{- $before := dict "helm.sh/hook" .events "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- /* It runs where the operator may. A rule that keeps operators apart must not keep it out. */}}
{{- $operator := .root.Values.operator }}
{{- $place := set (omit $operator "affinity") "affinity" (pick ($operator.affinity | default dict) "nodeAffinity") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
  annotations: {{ toJson $before }}
{{- range $kind, $rules := dict "ClusterRole" .clusterRules "Role" .rules }}
{{- $metadata := eq $kind "Role" | ternary "nodewise.metadata" "nodewise.clusterMetadata" }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include $metadata $this | nindent 2 }}
  annotations: {{ toJson $before }}
rules:
  {{- trim $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include $metadata $this | nindent 2 }}
  annotations: {{ toJson $before }}
{{ include "nodewise.binding" (list $.root $kind $.name) }}
{{- end }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "nodewise.metadata" $this | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $before | toJson }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  template:
    metadata:
      labels:
        {{- include "nodewise.labels" $this | nindent 8 }}
    spec:
      {{- include "nodewise.pod" (list .root $place .name) | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "nodewise.container" (list .root "operator") | nindent 10 }}
          args: {{ toJson .args }}
{{- end }}
