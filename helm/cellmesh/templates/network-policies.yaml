{{- /* Takes (list $ component...): a peer that is those pods of the release. With no component, it is all of them. */ -}}
{{- define "cellmesh.peer" -}}
{{- $selector := dict "matchLabels" (dict "app.kubernetes.io/name" "cellmesh" "app.kubernetes.io/instance" (first .).Release.Name) -}}
{{- with rest . }}
{{- $_ := set $selector "matchExpressions" (list (dict "key" "app.kubernetes.io/component" "operator" "In" "values" .)) -}}
{{- end }}
{{- dict "podSelector" $selector | toJson -}}
{{- end -}}

{{- define "cellmesh.portOfUrl" -}}
{{- regexFind ":[0-9]+$" (urlParse .).host | trimPrefix ":" | default (hasPrefix "https:" . | ternary "443" "80") -}}
{{- end -}}

{{- /* Takes (list $ component). Each pod has just one policy, so no order of an uninstall cuts off the last saves. */ -}}
{{- define "cellmesh.policyHead" -}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "cellmesh.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "cellmesh.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end -}}

{{- if .Values.networkPolicy.enabled }}
{{- $names := list "gate" "base" "game-cell" "pathfinding" "persistence" }}
{{- $services := include "cellmesh.peer" (prepend $names $) }}
{{- $hasJaeger := and .Values.jaeger.enabled (not .Values.jaeger.url) }}

{{- $outside := .Values.networkPolicy.egress }}
{{- if not $outside }}
{{- $outside = list }}
{{- range compact (append (splitList "," .Values.etcd.url) .Values.jaeger.url) }}
{{- $port := include "cellmesh.portOfUrl" . | int }}
{{- if and (hasPrefix "http" .) (has $port (list 80 443)) }}
{{- fail (printf "To let the game's pods reach %s by its port alone would open the web to them: say where it is in networkPolicy.egress." .) }}
{{- end }}
{{- $outside = append $outside (dict "ports" (list (dict "port" $port))) | uniq }}
{{- end }}
{{- end }}

{{- /* The gate fetches the providers' keys, through a proxy if extraEnv names one. */}}
{{- $keyPorts := list }}
{{- range include "cellmesh.jwtProviders" $ | fromYamlArray }}
{{- with .jwksUrl }}{{ $keyPorts = append $keyPorts (include "cellmesh.portOfUrl" .) }}{{ end }}
{{- end }}
{{- range .Values.extraEnv }}
{{- if and $keyPorts .value (has (upper .name) (list "HTTPS_PROXY" "HTTP_PROXY")) }}
{{- $url := contains "://" .value | ternary .value (printf "http://%s" .value) }}
{{- $keyPorts = append $keyPorts (include "cellmesh.portOfUrl" $url) }}
{{- end }}
{{- end }}

{{- range $name := $names }}
{{ include "cellmesh.policyHead" (list $ $name) }}
  ingress:
    {{- if eq $name "gate" }}
    - ports: [{port: 7700}, {port: 7701}]
    {{- end }}
    - ports: [{port: 7710}]
      from: [{{ $services }}]
    - ports: [{port: 7702}]
      from:
        - {{ include "cellmesh.peer" (list $) }}
        {{- range $.Values.networkPolicy.adminFrom }}
        - {{ toJson . }}
        {{- end }}
  egress:
    {{- if eq $name "persistence" }}
    {{- /* It runs no game code, and calls outside stores and the game's endpoints. */}}
    - {}
    {{- else }}
    {{- /* To any address, for a resolver may be a pod, the node or the cloud's. */}}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 7710}]
      to: [{{ $services }}]
    {{- if not $.Values.etcd.url }}
    - ports: [{port: 2379}]
      to: [{{ include "cellmesh.peer" (list $ "etcd") }}]
    {{- end }}
    {{- if $hasJaeger }}
    - ports: [{port: 9411}]
      to: [{{ include "cellmesh.peer" (list $ "jaeger") }}]
    {{- end }}
    {{- if eq $name "gate" }}
    {{- range uniq $keyPorts }}
    - ports: [{port: {{ . }}}]
    {{- end }}
    {{- end }}
    {{- range $outside }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}

{{- range $store, $port := dict "etcd" 2379 "postgresql" 5432 "redis" 6379 }}
{{- if not (get $.Values $store).url }}
{{ include "cellmesh.policyHead" (list $ $store) }}
  ingress:
    - ports: [{port: {{ $port }}}]
      from: [{{ eq $store "etcd" | ternary $services (include "cellmesh.peer" (list $ "persistence")) }}]
{{- end }}
{{- end }}

{{- if $hasJaeger }}
{{ include "cellmesh.policyHead" (list $ "jaeger") }}
  ingress:
    - ports: [{port: 9411}]
      from: [{{ $services }}]
    {{- with .Values.networkPolicy.adminFrom }}
    - ports: [{port: 16686}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
