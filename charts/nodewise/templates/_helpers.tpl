{{/* Most helpers take a list: the chart's context, and the name of a component or hook. */}}

{{- define "nodewise.name" -}}
{{- $release := (first .).Release.Name -}}
{{- contains "nodewise" $release | ternary $release (printf "%s-nodewise" $release) | trunc 50 | trimAll "-." }}-{{ last . }}
{{- end }}

{{- define "nodewise.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "nodewise.selector" -}}
app.kubernetes.io/name: nodewise
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "nodewise.labels" -}}
{{ include "nodewise.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "nodewise.clusterMetadata" -}}
name: {{ include "nodewise.name" . }}
labels:
  {{- include "nodewise.labels" . | nindent 2 }}
{{- end }}

{{- define "nodewise.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "nodewise.clusterMetadata" . }}
{{- end }}

{{/* The body of a binding of the component's account to its role. The list has the role's kind in the middle. */}}
{{- define "nodewise.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ include "nodewise.name" . }}
subjects:
  - kind: ServiceAccount
    namespace: {{ (first .).Release.Namespace | quote }}
    name: {{ include "nodewise.name" . }}
{{- end }}

{{/* What every pod's spec has. The list has the values that place the pod in the middle. */}}
{{- define "nodewise.pod" -}}
{{- $values := index . 1 -}}
serviceAccountName: {{ include "nodewise.name" . }}
enableServiceLinks: false
securityContext:
  {{- /* OpenShift's restricted SCC gives a pod its user, and refuses one that names another. The worker needs another SCC anyway. */}}
  {{- if or (eq (last .) "worker") (not ((first .).Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") ($values.nodeSelector | default dict) | toYaml | nindent 2 }}
{{- with $values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.priorityClassName | default (first .).Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Spreads a component's replicas over the nodes. */}}
{{- define "nodewise.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "nodewise.selector" . | nindent 8 }}
{{- end }}

{{/* What every container has. */}}
{{- define "nodewise.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: {{ include "nodewise.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command:
  - /usr/bin/nodewise-{{ last . }}
  - --log.level={{ $root.Values.log.level }}
  - --log.format={{ $root.Values.log.format }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- (get $root.Values (last .)).resources | default dict | toYaml | nindent 2 }}
{{- end }}

{{/* Takes the port. The startup probe is there to make a new pod ready sooner than the readiness probe's period would. */}}
{{- define "nodewise.probes" -}}
ports:
  - {name: http, containerPort: {{ int . }}}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 60
  timeoutSeconds: 5
{{- end }}

{{/* Takes a map, and gives as JSON its entries that are not empty, or nothing if all are. */}}
{{- define "nodewise.setFields" -}}
{{- $set := dict }}
{{- range $key, $value := . }}
{{- if $value }}{{ $set = set $set $key $value }}{{ end }}
{{- end }}
{{- with $set }}{{ toJson . }}{{ end }}
{{- end }}
