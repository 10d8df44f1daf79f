{{/* "true" or "false". */}}
{{- define "cellmesh.guests" -}}
{{- kindIs "bool" .Values.login.guests | ternary .Values.login.guests (not (or .Values.login.jwt.issuer .Values.login.jwt.providers)) -}}
{{- end -}}

{{/*
A YAML list of each source of JWTs: its values, with their `path` in the chart's values, the `prefix` of its variables
and the name of the `volume` for its key.
*/}}
{{- define "cellmesh.jwtProviders" -}}
{{- $all := list -}}
{{- $unnamed := omit .Values.login.jwt "providers" -}}
{{- if compact (values $unnamed) -}}
{{- $all = append $all (merge (dict "path" "login.jwt" "prefix" "CELLMESH_JWT" "volume" "jwt") $unnamed) -}}
{{- end -}}
{{- range $name, $provider := .Values.login.jwt.providers -}}
{{- $path := printf "login.jwt.providers.%s" $name -}}
{{- $prefix := printf "CELLMESH_JWT_%s" (upper $name) -}}
{{- $all = append $all (merge (dict "path" $path "prefix" $prefix "volume" (printf "jwt-%d" (len $all))) $provider) -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{- define "cellmesh.gateEnv" -}}
{{ include "cellmesh.gameEnv" . }}
- {name: CELLMESH_GUESTS, value: "{{ include "cellmesh.guests" . }}"}
{{- with .Values.login.jwt.providers }}
- {name: CELLMESH_JWT_PROVIDERS, value: {{ keys . | sortAlpha | join "," | quote }}}
{{- end }}
{{- range include "cellmesh.jwtProviders" . | fromYamlArray }}
- {name: {{ .prefix }}_ISSUER, value: {{ join "," .issuer | quote }}}
- {name: {{ .prefix }}_AUDIENCE, value: {{ join "," .audience | quote }}}
{{- if .jwksUrl }}
- {name: {{ .prefix }}_JWKS, value: {{ quote .jwksUrl }}}
{{- else if .publicKeySecret }}
- {name: {{ .prefix }}_KEY, value: /mnt/{{ .volume }}/public.pem}
{{- else }}
- name: {{ .prefix }}_SECRET
  valueFrom: {secretKeyRef: {name: {{ quote .existingSecret }}, key: secret}}
{{- end }}
{{- end }}
{{- with .Values.gate }}
{{- if .tls.existingSecret }}
- {name: CELLMESH_TLS_CERT, value: /mnt/tls/tls.crt}
- {name: CELLMESH_TLS_KEY, value: /mnt/tls/tls.key}
{{- end }}
- {name: CELLMESH_CALLS_PER_SECOND, value: "{{ int .callsPerSecond }}"}
{{- with .connectionsPerAddress }}
- {name: CELLMESH_CONNECTIONS_PER_ADDRESS, value: "{{ int . }}"}
{{- end }}
{{- with .trustedProxies }}
- {name: CELLMESH_TRUSTED_PROXIES, value: {{ join "," . | quote }}}
{{- end }}
{{- if .proxyProtocol }}
- {name: CELLMESH_PROXY_PROTOCOL, value: "true"}
{{- end }}
{{- with .regions.file }}
- {name: CELLMESH_REGIONS, value: {{ printf "/mnt/regions/%s" . | quote }}}
{{- end }}
{{- end }}
{{- end -}}

{{- define "cellmesh.gateVolumes" -}}
{{- with .Values.gate.tls.existingSecret }}
tls: {secret: {secretName: {{ quote . }}}}
{{- end }}
{{- range include "cellmesh.jwtProviders" . | fromYamlArray }}
{{- if .publicKeySecret }}
{{ .volume }}: {secret: {secretName: {{ quote .publicKeySecret }}, items: [{key: public.pem, path: public.pem}]}}
{{- end }}
{{- end }}
{{- with .Values.gate.regions.volume }}
regions: {{ toJson . }}
{{- end }}
{{- end -}}

{{- /* The pause before SIGTERM lets the Service stop sending new players to a pod that is about to close. */ -}}
{{ include "cellmesh.service" (dict
  "root" $ "name" "gate" "values" .Values.gate
  "env" (include "cellmesh.gateEnv" $)
  "volumes" (include "cellmesh.gateVolumes" $)
  "ports" (dict "http" 7700 "tcp" 7701)
  "preStopSeconds" 3
  "graceSeconds" (add .Values.drainSeconds 15)) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "cellmesh.metadata" (list $ "gate") | nindent 2 }}
  {{- with .Values.gate.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.gate.service.type }}
  ipFamilyPolicy: {{ .Values.gate.service.ipFamilyPolicy | default "PreferDualStack" }}
  {{- if ne .Values.gate.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.gate.service.externalTrafficPolicy }}
  {{- end }}
  selector: {{- include "cellmesh.selector" (list $ "gate") | nindent 4 }}
  ports:
    - {name: http, port: 7700, targetPort: http}
    - {name: tcp, port: 7701, targetPort: tcp}
