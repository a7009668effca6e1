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

{{- if and .Values.checkPodSecurity (or .Values.worker.enabled (and .Values.operator.enabled .Values.exporter.enabled)) }}
{{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" }}
{{- if ne $level "privileged" }}
{{- fail (printf "Pod Security level %s would refuse the worker and the exporter, which read the host. Allow them with: kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged" $level .Release.Namespace) }}
{{- end }}
{{- end }}
