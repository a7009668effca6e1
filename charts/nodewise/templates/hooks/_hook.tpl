{{/*
A Job that runs the operator's binary, with an account and rights that exist only meanwhile.
Takes a dict: root, name, events, args, and clusterRules or rules or both. With isGuard it runs before the others, and
only once: it fails to refuse, and its log says why.
*/}}
{{- define "nodewise.hook" -}}
{{- $this := list .root .name }}
{{- $before := dict "helm.sh/hook" .events "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $job := merge (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed") $before }}
{{- if .isGuard }}
{{- $_ := set $job "helm.sh/hook-weight" "-1" }}
{{- $_ := set $before "helm.sh/hook-weight" "-2" }}
{{- end }}
{{- /* A failed Job stays for its log, but without its rights. */}}
{{- $_ := set $before "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- /* It runs where the operator may. A rule that keeps operators apart must not keep it out. */}}
{{- $operator := include "nodewise.operatorValues" .root | fromJson }}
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
  annotations: {{ toJson $job }}
spec:
  backoffLimit: {{ if .isGuard }}0{{ else }}2{{ end }}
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
