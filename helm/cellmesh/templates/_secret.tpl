{{/* Takes (list $ component key): the Secret that `existingSecret` names, or else the one that secrets.yaml makes. */}}
{{- define "cellmesh.secretRef" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
valueFrom:
  secretKeyRef:
    name: {{ (get $.Values $component).existingSecret | default (printf "%s-%s" $.Release.Name $component) | quote }}
    key: {{ last . }}
{{- end }}
