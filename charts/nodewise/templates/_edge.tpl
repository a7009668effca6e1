{{/* The operator's values as JSON. An edge node may be cut off, so by default it prefers any other. */}}
{{- define "nodewise.operatorValues" -}}
{{- $values := deepCopy .Values.operator }}
{{- if and .Values.edge.enabled (not $values.affinity) }}
{{- $notEdge := dict "key" "openyurt.io/is-edge-worker" "operator" "NotIn" "values" (list "true") }}
{{- $term := dict "weight" 100 "preference" (dict "matchExpressions" (list $notEdge)) }}
{{- $_ := set $values "affinity" (dict "nodeAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $term))) }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{/* Whether the release that runs now has edge support. */}}
{{- define "nodewise.edge.isOn" -}}
{{- if lookup "rbac.authorization.k8s.io/v1" "Role" .Release.Namespace (include "nodewise.name" (list . "edge")) }}yes{{ end }}
{{- end }}

{{/* Names the first few nodes that have anything of ours on them, or gives nothing. */}}
{{- define "nodewise.edge.convertedNodes" -}}
{{- $shown := list }}
{{- $more := 0 }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}
{{- if eq (dig "metadata" "labels" "operator.openyurt.io/converted" "" .) "true" }}
{{- if lt (len $shown) 5 }}
{{- $shown = dig "metadata" "annotations" "operator.openyurt.io/node" .metadata.name . | append $shown }}
{{- else }}
{{- $more = add1 $more }}
{{- end }}
{{- end }}
{{- end }}
{{- join ", " $shown }}{{ with $more }} and {{ . }} more{{ end }}
{{- end }}
