{{/* Which resource deploys the exporter, and where. A kind is Kepler or PowerMonitor; nothing stands for none. */}}

{{/* Takes a kind, and gives the one name that it may have. */}}
{{- define "nodewise.power.name" -}}
{{ kebabcase . }}
{{- end }}

{{- define "nodewise.power.wantedKind" -}}
{{- if and .Values.operator.enabled .Values.exporter.enabled (ne .Values.power.kind "none") }}{{ .Values.power.kind }}{{ end }}
{{- end }}

{{/* Takes a list: the chart's context, and a kind. Gives release, other or nothing. */}}
{{- define "nodewise.power.owner" -}}
{{- if include "nodewise.serves" (last .) }}
{{- $live := lookup "kepler.system.sustainable.computing.io/v1alpha1" (last .) "" (include "nodewise.power.name" (last .)) }}
{{- include "nodewise.owner" (list (first .) $live) }}
{{- end }}
{{- end }}

{{/* The kind of the user's resource, if the chart's gives way to it. One that runs already gives way to nothing. */}}
{{- define "nodewise.power.usersKind" -}}
{{- $wanted := include "nodewise.power.wantedKind" . }}
{{- $found := "" }}
{{- if and $wanted (ne (include "nodewise.power.owner" (list . $wanted)) "release") }}
{{- range list "PowerMonitor" "Kepler" }}
{{- if eq (include "nodewise.power.owner" (list $ .)) "other" }}{{ $found = . }}{{ end }}
{{- end }}
{{- end }}
{{- $found }}
{{- end }}

{{- define "nodewise.power.madeKind" -}}
{{- if not (include "nodewise.power.usersKind" .) }}{{ include "nodewise.power.wantedKind" . }}{{ end }}
{{- end }}

{{/* Takes a kind, and gives the namespaces in which its internal resources are deployed, with spaces between. */}}
{{- define "nodewise.power.presentNamespaces" -}}
{{- $name := include "nodewise.power.name" . }}
{{- $found := list }}
{{- range $kind, $section := dict "KeplerInternal" "exporter" "PowerMonitorInternal" "kepler" }}
{{- if and (or (eq $kind "KeplerInternal") (eq $name "power-monitor")) (include "nodewise.serves" $kind) }}
{{- $namespace := lookup "kepler.system.sustainable.computing.io/v1alpha1" $kind "" $name | dig "spec" $section "deployment" "namespace" "" }}
{{- if include "nodewise.isActiveNamespace" $namespace }}{{ $found = append $found $namespace }}{{ end }}
{{- end }}
{{- end }}
{{- join " " $found }}
{{- end }}

{{/* Whether the Namespace power-monitor is a part of the release. Once it is, it stays one, so rollbacks work. */}}
{{- define "nodewise.power.makesNamespace" -}}
{{- $owner := include "nodewise.owner" (list . (lookup "v1" "Namespace" "" "power-monitor")) }}
{{- if eq $owner "release" }}
{{- include "nodewise.isActiveNamespace" "power-monitor" }}
{{- else if and (not $owner) .Values.operator.enabled (not .Values.power.namespace) (ne .Release.Namespace "power-monitor") }}
{{- if ne (include "nodewise.power.wantedKind" .) "Kepler" }}yes{{ end }}
{{- end }}
{{- end }}

{{/* The namespaces in which the operator works, as a JSON list. The first is its own. */}}
{{- define "nodewise.operatorNamespaces" -}}
{{- $all := concat (list .Release.Namespace .Values.power.namespace) (.Values.operator.namespaces | default list) }}
{{- range list "Kepler" "PowerMonitor" }}
{{- $all = include "nodewise.power.presentNamespaces" . | splitList " " | concat $all }}
{{- end }}
{{- if or (include "nodewise.power.makesNamespace" .) (include "nodewise.isActiveNamespace" "power-monitor") }}
{{- $all = append $all "power-monitor" }}
{{- end }}
{{- /* Sorted, so that the operator is not restarted when only the reason for a namespace changes. */}}
{{- prepend (compact $all | sortAlpha) .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* Takes a list: the chart's context, and a kind. Gives the namespace that the operator chooses for it. */}}
{{- define "nodewise.power.namespace" -}}
{{- $root := first . }}
{{- $present := include "nodewise.power.presentNamespaces" (last .) | splitList " " | first }}
{{- $upstreams := eq (last .) "Kepler" | ternary "kepler-operator" "power-monitor" }}
{{- $isWatched := include "nodewise.operatorNamespaces" $root | fromJsonArray | has $upstreams }}
{{- coalesce $root.Values.power.namespace $present (ternary $upstreams "" $isWatched) $root.Release.Namespace }}
{{- end }}
