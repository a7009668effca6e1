{{- /* Makes nothing. It stops an install that could not work, and says how to fix it. */ -}}

{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail (printf "Nodewise needs Kubernetes 1.30 or newer, and this is %s. Upgrade the cluster; with helm template, pass --kube-version." .Capabilities.KubeVersion.Version) }}
{{- end }}

{{- if not .Values.image.repository }}
{{- fail "image.repository is not set. Build the image with hack/image, push it to your registry, and add: --set image.repository=REGISTRY/nodewise" }}
{{- else if not (regexMatch "^([A-Za-z0-9.:\\[\\]-]+/)?[a-z0-9._/-]+$" .Values.image.repository) }}
{{- fail (printf "image.repository is %q, but must look like registry.example.com/nodewise. A tag goes in image.tag." .Values.image.repository) }}
{{- end }}

{{- /* Helm has read 0300 as 192 before we see it. In a rule, 8086 arrives unharmed, but no ID of four digits is under 1000. */}}
{{- $inClasses := `"deviceClassWhitelist":\[("[^"]*",)*[0-9]+` }}
{{- $inRules := `"(class|(subsystem_)?(vendor|device))":(\{[^{}]*"value":)?(\[([^\]]*,)?)?[0-9]{1,3}[,\]}]` }}
{{- with toJson .Values.worker.config | regexFind (printf "(?i)%s|%s" $inClasses $inRules) }}
{{- fail (printf "worker.config has a device's class or ID as a number, at %s. Put it in quotes, as in \"0300\", or use --set-string: Helm drops leading zeros and reads the rest as octal." .) }}
{{- end }}

{{- range .Values.master.extraArgs }}
{{- if regexMatch "^--?instance(=|$)" . }}
{{- fail "master.extraArgs has -instance. Set master.instance instead, because the master's rights depend on it." }}
{{- end }}
{{- end }}

{{- if and (not (and .Values.edge.enabled .Values.operator.enabled)) (include "nodewise.edge.isOn" .) }}
{{- with include "nodewise.edge.convertedNodes" . }}
{{- fail (printf "Edge support and the operator must stay on while nodes are converted to OpenYurt: %s. Revert them, and wait for it, with: kubectl delete yurtcluster cluster. Give up a node that is lost with: kubectl annotate node NAME operator.openyurt.io/abandon=true && kubectl delete node NAME" .) }}
{{- end }}
{{- end }}
{{- if and .Values.edge.enabled (not .Values.operator.enabled) }}
{{- fail "edge.enabled needs operator.enabled, since the operator converts the nodes. Turn both on, or both off." }}
{{- end }}

{{- $exporter := .Values.exporter }}
{{- $power := include "nodewise.power" . | fromJson }}
{{- $wanted := $power.wantedKind }}
{{- if and (eq $wanted "Kepler") (include "nodewise.setFields" $exporter.security) }}
{{- fail "exporter.security is set, but a Kepler has no security mode. Set power.kind=PowerMonitor." }}
{{- else if and (eq $wanted "PowerMonitor") $exporter.port }}
{{- fail "exporter.port is set, but a PowerMonitor always serves on 28282, or on 8443 in the mode rbac. Set exporter.port=null, or power.kind=Kepler." }}
{{- else if and (eq $wanted "PowerMonitor") $exporter.legacyMetrics }}
{{- fail "exporter.legacyMetrics is set, but a PowerMonitor never serves the legacy family. Set it to false, or power.kind=Kepler." }}
{{- end }}

{{- $made := $power.madeKind }}
{{- /* Under `helm template` every lookup finds nothing, which must not be taken for an answer. */}}
{{- if and .Values.operator.enabled (lookup "v1" "Namespace" "" "default") }}
{{- range append (.Values.operator.namespaces | default list) .Values.power.namespace | compact }}
{{- if not (or (eq . $.Release.Namespace) (include "nodewise.isActiveNamespace" .) (and (eq . "power-monitor") $power.makesNamespace)) }}
{{- fail (printf "power.namespace or operator.namespaces names %s, which is missing or being deleted. Make it with: kubectl create namespace %s" . .) }}
{{- end }}
{{- end }}
{{- if and $made .Release.IsUpgrade (not (has $made $power.served)) }}
{{- fail (printf "The cluster has no CRD for a %s, and Helm needs it before any Job can add it. Upgrade once with power.kind=none, or apply the chart's crds directory." $made) }}
{{- end }}
{{- end }}

{{- if .Values.checkPodSecurity }}
{{- $hostUsers := dict }}
{{- if .Values.edge.enabled }}{{ $_ := set $hostUsers "convertor" .Release.Namespace }}{{ end }}
{{- with $made }}{{ $_ := set $hostUsers "exporter" (get $power.namespaceOf .) }}{{ end }}
{{- if .Values.worker.enabled }}{{ $_ := set $hostUsers "worker" .Release.Namespace }}{{ end }}
{{- range $component, $namespace := $hostUsers }}
{{- $level := lookup "v1" "Namespace" "" $namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" }}
{{- if ne $level "privileged" }}
{{- fail (printf "Pod Security level %s would refuse the %s's pods, which need the host. Allow them with: kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged" $level $component $namespace) }}
{{- end }}
{{- end }}
{{- end }}
