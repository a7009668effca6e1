{{/*
Which resource deploys the exporter, and where. Gives JSON:
  wantedKind      Kepler or PowerMonitor, as the values ask, or empty
  usersKind       the kind of the user's resource to which the chart's gives way, or empty
  madeKind        wantedKind, unless it gives way
  served          the kinds of the Kepler group that the cluster has
  makesNamespace  whether the Namespace power-monitor is a part of the release
  namespaces      where the operator works; the first is its own
  namespaceOf     by kind, the namespace that the operator chooses
Each lookup costs two requests, so the answer is kept in the chart's context.
*/}}
{{- define "nodewise.power" -}}
{{- if not (hasKey . "nodewisePower") }}{{ $_ := set . "nodewisePower" (include "nodewise.power.decide" .) }}{{ end }}
{{- .nodewisePower }}
{{- end }}

{{- define "nodewise.power.decide" -}}
{{- $api := "kepler.system.sustainable.computing.io/v1alpha1" }}
{{- $names := dict "Kepler" "kepler" "PowerMonitor" "power-monitor" }}
{{- $isWanted := and .Values.operator.enabled .Values.exporter.enabled (ne .Values.power.kind "none") }}
{{- $wanted := ternary .Values.power.kind "" $isWanted }}

{{- /* Looking up an object of a kind that is not served would be an error. */}}
{{- $served := list }}
{{- range list "Kepler" "PowerMonitor" "KeplerInternal" "PowerMonitorInternal" }}
  {{- if lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (printf "%ss.%s" (lower .) (dir $api)) }}
    {{- $served = append $served . }}
  {{- end }}
{{- end }}

{{- /* A resource of the release's that runs already gives way to nothing. */}}
{{- $users := "" }}
{{- $runsAlready := false }}
{{- range $kind, $name := $names }}
  {{- if and $wanted (has $kind $served) }}
    {{- $owner := include "nodewise.owner" (list $ (lookup $api $kind "" $name)) }}
    {{- if eq $owner "other" }}{{ $users = $users | default $kind }}{{ end }}
    {{- if and (eq $owner "release") (eq $kind $wanted) }}{{ $runsAlready = true }}{{ end }}
  {{- end }}
{{- end }}
{{- if $runsAlready }}{{ $users = "" }}{{ end }}

{{- /* Once the Namespace is a part of the release it stays one, so that a rollback does not try to make it again. */}}
{{- $live := lookup "v1" "Namespace" "" "power-monitor" }}
{{- $isActive := and $live (not $live.metadata.deletionTimestamp) }}
{{- $isNeeded := and .Values.operator.enabled (ne $wanted "Kepler") (not .Values.power.namespace) (ne .Release.Namespace "power-monitor") }}
{{- $makesNamespace := or (and $isNeeded (not $live)) (and $isActive (eq (include "nodewise.owner" (list . $live)) "release")) }}

{{- $namespaces := append (.Values.operator.namespaces | default list) .Values.power.namespace }}
{{- if or $isActive $makesNamespace }}{{ $namespaces = append $namespaces "power-monitor" }}{{ end }}
{{- $present := dict }}
{{- range list (list "Kepler" "KeplerInternal" "exporter") (list "PowerMonitor" "PowerMonitorInternal" "kepler") (list "PowerMonitor" "KeplerInternal" "exporter") }}
  {{- if has (index . 1) $served }}
    {{- $namespace := lookup $api (index . 1) "" (get $names (first .)) | dig "spec" (last .) "deployment" "namespace" "" }}
    {{- if include "nodewise.isActiveNamespace" $namespace }}
      {{- $namespaces = append $namespaces $namespace }}
      {{- $present = set $present (first .) $namespace }}
    {{- end }}
  {{- end }}
{{- end }}
{{- /* Sorted, so that the operator is not restarted when only the reason for a namespace changes. */}}
{{- $namespaces = prepend (compact $namespaces | sortAlpha) .Release.Namespace | uniq }}

{{- $namespaceOf := dict }}
{{- range $kind, $upstreams := dict "Kepler" "kepler-operator" "PowerMonitor" "power-monitor" }}
  {{- $fallback := has $upstreams $namespaces | ternary $upstreams $.Release.Namespace }}
  {{- $namespaceOf = coalesce $.Values.power.namespace (get $present $kind) $fallback | set $namespaceOf $kind }}
{{- end }}

{{- dict
  "wantedKind" $wanted
  "usersKind" $users
  "madeKind" (empty $users | ternary $wanted "")
  "served" $served
  "makesNamespace" (not (empty $makesNamespace))
  "namespaces" $namespaces
  "namespaceOf" $namespaceOf
| toJson }}
{{- end }}
