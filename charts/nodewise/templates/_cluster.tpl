{{/* Questions about the live cluster. Each gives text for yes and nothing for no. Under `helm template` it is empty. */}}

{{/* Takes a list: the chart's context, and what a lookup found. Gives release, other or nothing. */}}
{{- define "nodewise.owner" -}}
{{- $release := (first .).Release }}
{{- with last . }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- and (eq $name $release.Name) (eq $namespace $release.Namespace) | ternary "release" "other" }}
{{- end }}
{{- end }}

{{/* Takes a name, which may come from a resource and be anything. */}}
{{- define "nodewise.isActiveNamespace" -}}
{{- if regexMatch "^[a-z0-9-]{1,63}$" . }}
{{- with lookup "v1" "Namespace" "" . }}
{{- if not .metadata.deletionTimestamp }}yes{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "nodewise.hasStaleCrds" -}}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $wanted := $.Files.Get $path | fromYaml }}
{{- $live := lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name }}
{{- if ne (toJson $wanted.spec.versions) (dig "spec" "versions" list $live | toJson) }}yes{{ end }}
{{- end }}
{{- end }}
