{{- define "cellmesh.persistenceEnv" -}}
- {name: CELLMESH_BASE_SHARDS, value: "{{ int .Values.baseShards }}"}
{{- with .Values.postgresql }}
- name: CELLMESH_DATABASE_URL
  value: {{ .url | default (printf "postgres://cellmesh@%s-postgresql:5432/cellmesh?sslmode=disable" $.Release.Name) | quote }}
{{- if or .existingSecret (not .url) }}
- name: PGPASSWORD
  {{- include "cellmesh.secretRef" (list $ "postgresql" "password") | nindent 2 }}
{{- end }}
{{- if or .tls.caSecret .tls.clientSecret }}
{{- /* The engine's default too, except for a server that it takes to be on its own host. */}}
- {name: PGSSLMODE, value: verify-full}
{{- end }}
{{- include "cellmesh.storeTlsEnv" (list $ "postgresql" "PGSSLROOTCERT" "PGSSLCERT" "PGSSLKEY") }}
{{- end }}
{{- with .Values.redis }}
- {name: CELLMESH_REDIS_URL, value: {{ .url | default (printf "redis://%s-redis:6379" $.Release.Name) | quote }}}
{{- if or .existingSecret (not .url) }}
- name: CELLMESH_REDIS_PASSWORD
  {{- include "cellmesh.secretRef" (list $ "redis" "password") | nindent 2 }}
{{- end }}
{{- include "cellmesh.storeTlsEnv" (list $ "redis" "CELLMESH_REDIS_CA" "CELLMESH_REDIS_CERT" "CELLMESH_REDIS_KEY") }}
{{- with .sentinelSecret }}
- name: CELLMESH_REDIS_SENTINEL_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}
{{- end }}
{{- end }}
- {name: CELLMESH_EVENT_DAYS, value: "{{ int .Values.persistence.events.days }}"}
{{- if .Values.persistence.events.volume }}
- {name: CELLMESH_EVENTS_DIR, value: /mnt/events}
{{- end }}
{{ include "cellmesh.endpointsEnv" . }}
{{ include "cellmesh.adminEnv" . }}
{{- end -}}

{{- define "cellmesh.endpointsEnv" -}}
{{- $urls := list }}
{{- range $name, $endpoint := .Values.persistence.endpoints }}
{{- $urls = append $urls (printf "%s=%s" $name .url) }}
{{- with .existingSecret }}
- name: CELLMESH_ENDPOINT_{{ upper $name }}_SECRET
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: secret}}
{{- end }}
{{- with .header }}
- {name: CELLMESH_ENDPOINT_{{ upper $name }}_HEADER, value: {{ quote . }}}
{{- end }}
{{- end }}
{{- with $urls }}
- {name: CELLMESH_ENDPOINTS, value: {{ join "," . | quote }}}
{{- end }}
{{- end -}}

{{- define "cellmesh.persistenceVolumes" -}}
{{- include "cellmesh.storeTlsVolumes" (list $ "postgresql") }}
{{- include "cellmesh.storeTlsVolumes" (list $ "redis") }}
{{- include "cellmesh.adminCaVolume" . }}
{{- with .Values.persistence.events.volume }}
events: {{ toJson . }}
{{- end }}
{{- end -}}

{{ include "cellmesh.service" (dict
  "root" $ "name" "persistence" "values" .Values.persistence
  "env" (include "cellmesh.persistenceEnv" $)
  "volumes" (include "cellmesh.persistenceVolumes" $) "writes" "events"
  "loopbackName" (.Values.admin.tls).host
  "graceSeconds" (include "cellmesh.persistenceGraceSeconds" $)) }}
