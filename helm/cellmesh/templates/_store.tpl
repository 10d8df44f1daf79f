{{/*
Takes (list $ component port). Headless, so that clients connect to the pod itself and their connections
survive `helm uninstall` removing the Service before the last saves. The address stays published while the
pod waits in preStop.
*/}}
{{- define "cellmesh.storeService" -}}
{{- $self := initial . -}}
apiVersion: v1
kind: Service
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "cellmesh.selector" $self | nindent 4 }}
  ports:
    - {name: client, port: {{ last . }}}
{{- end }}

{{/* Takes a store's `storage` values. */}}
{{- define "cellmesh.dataClaim" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    {{- with .className }}
    storageClassName: {{ quote . }}
    {{- end }}
    resources:
      requests: {storage: {{ .size }}}
{{- end }}

{{/* Takes (list $ component): the password that the cluster already has, or else a new one. */}}
{{- define "cellmesh.passwordData" -}}
{{- $ := first . -}}
{{- $live := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" $.Release.Name (last .)) -}}
password: {{ dig "data" "password" "" $live | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "cellmesh.passwordRef" -}}
{{- $ := first . -}}
valueFrom:
  secretKeyRef:
    name: {{ (get $.Values (last .)).existingSecret | default (printf "%s-%s" $.Release.Name (last .)) | quote }}
    key: password
{{- end }}
