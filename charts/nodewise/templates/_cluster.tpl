{{/* Questions about the live cluster. Each gives text for yes and nothing for no. Under `helm template` it is empty. */}}

{{- define "nodewise.hasUsersKepler" -}}
{{- if lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "keplers.kepler.system.sustainable.computing.io" }}
{{- with lookup "kepler.system.sustainable.computing.io/v1alpha1" "Kepler" "" "kepler" }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if or (ne $name $.Release.Name) (ne $namespace $.Release.Namespace) }}yes{{ end }}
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
