{{- /* Any pod with the token answers for the whole world. Only persistence gets it, which meets neither players nor game code. */ -}}
{{- define "cellmesh.adminEnv" -}}
- name: CELLMESH_ADMIN_TOKEN
  {{- include "cellmesh.secretRef" (list $ "admin" "token") | nindent 2 }}
{{- if or .Values.admin.tracesUrl (and .Values.jaeger.enabled (not .Values.jaeger.url)) }}
- {name: CELLMESH_TRACES_URL, value: {{ .Values.admin.tracesUrl | default "http://localhost:16686" | quote }}}
{{- end }}
{{- end -}}

{{- $self := list $ "admin" }}
{{- if not .Values.admin.existingSecret }}
apiVersion: v1
kind: Secret
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
data: {{- include "cellmesh.secretData" (append $self "token") | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "cellmesh.selector" (list $ "persistence") | nindent 4 }}
  ports:
    - {name: admin, port: 7702, targetPort: admin}
