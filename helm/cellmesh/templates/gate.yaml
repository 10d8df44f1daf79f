{{/* "true" or "false". */}}
{{- define "cellmesh.guests" -}}
{{- kindIs "bool" .Values.login.guests | ternary .Values.login.guests (not .Values.login.jwt.issuer) -}}
{{- end -}}

{{- define "cellmesh.gateEnv" -}}
{{ include "cellmesh.gameEnv" . }}
- {name: CELLMESH_GUESTS, value: "{{ include "cellmesh.guests" . }}"}
{{- with .Values.login.jwt }}
{{- if .issuer }}
- {name: CELLMESH_JWT_ISSUER, value: {{ quote .issuer }}}
- {name: CELLMESH_JWT_AUDIENCE, value: {{ quote .audience }}}
{{- end }}
{{- with .jwksUrl }}
- {name: CELLMESH_JWT_JWKS, value: {{ quote . }}}
{{- end }}
{{- if .publicKeySecret }}
- {name: CELLMESH_JWT_KEY, value: /mnt/jwt/public.pem}
{{- end }}
{{- with .existingSecret }}
- name: CELLMESH_JWT_SECRET
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: secret}}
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
{{- with .Values.login.jwt.publicKeySecret }}
jwt: {secret: {secretName: {{ quote . }}, items: [{key: public.pem, path: public.pem}]}}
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
  {{- if ne .Values.gate.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.gate.service.externalTrafficPolicy }}
  {{- end }}
  selector: {{- include "cellmesh.selector" (list $ "gate") | nindent 4 }}
  ports:
    - {name: http, port: 7700, targetPort: http}
    - {name: tcp, port: 7701, targetPort: tcp}
