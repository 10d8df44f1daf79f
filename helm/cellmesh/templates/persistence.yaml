{{- define "cellmesh.persistenceEnv" -}}
- {name: CELLMESH_BASE_SHARDS, value: "{{ int .Values.baseShards }}"}
{{- with .Values.postgresql }}
- name: CELLMESH_DATABASE_URL
  value: {{ .url | default (printf "postgres://cellmesh@%s-postgresql:5432/cellmesh" $.Release.Name) | quote }}
{{- if or .existingSecret (not .url) }}
- name: PGPASSWORD
  {{- include "cellmesh.passwordRef" (list $ "postgresql") | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.redis }}
{{- $url := .url | default (printf "redis://%s-redis:6379" $.Release.Name) }}
{{- if or .existingSecret (not .url) }}
{{- /* The kubelet expands the reference, so the password is in no manifest. */}}
{{- $url = regexReplaceAll "^redis://(([^/@]*)@)?" $url "redis://${2}:$$(REDIS_PASSWORD)@" }}
- name: REDIS_PASSWORD
  {{- include "cellmesh.passwordRef" (list $ "redis") | nindent 2 }}
{{- end }}
- {name: CELLMESH_REDIS_URL, value: {{ quote $url }}}
{{- end }}
{{- end -}}

{{ include "cellmesh.service" (dict
  "root" $ "name" "persistence" "values" .Values.persistence
  "env" (include "cellmesh.persistenceEnv" $)
  "graceSeconds" (include "cellmesh.persistenceGraceSeconds" $)) }}
