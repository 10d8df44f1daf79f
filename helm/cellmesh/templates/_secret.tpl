{{/* Secrets that are generated unless `existingSecret` names one. Each template takes (list $ component key). */}}

{{/* The value that the cluster already has, or else a new one. */}}
{{- define "cellmesh.secretData" -}}
{{- $ := first . -}}
{{- $live := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" $.Release.Name (index . 1)) -}}
{{ last . }}: {{ dig "data" (last .) "" $live | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}

{{- define "cellmesh.secretRef" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
valueFrom:
  secretKeyRef:
    name: {{ (get $.Values $component).existingSecret | default (printf "%s-%s" $.Release.Name $component) | quote }}
    key: {{ last . }}
{{- end }}
