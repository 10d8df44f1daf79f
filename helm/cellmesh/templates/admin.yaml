{{- /* Any pod with the token answers for the whole world. Only persistence gets it, which meets neither players nor game code. */ -}}
{{- define "cellmesh.adminEnv" -}}
- name: CELLMESH_ADMIN_TOKEN
  {{- include "cellmesh.secretRef" (list $ "admin" "token") | nindent 2 }}
{{- if or .Values.admin.tracesUrl (and .Values.jaeger.enabled (not .Values.jaeger.url)) }}
- {name: CELLMESH_TRACES_URL, value: {{ .Values.admin.tracesUrl | default "http://localhost:16686" | quote }}}
{{- end }}
{{- with (.Values.admin.tls).host }}
{{- /* For `kubectl exec ... cellmesh ctl`. The pod's hostAliases lead the certificate's name to loopback. */}}
- {name: CELLMESH_ADMIN, value: "https://{{ . }}:7702"}
{{- end }}
{{- include "cellmesh.adminCaEnv" . }}
{{- end -}}

{{- define "cellmesh.adminCaEnv" -}}
{{- if (.Values.admin.tls).caSecret }}
- {name: CELLMESH_ADMIN_CA, value: /mnt/admin-ca/ca.crt}
{{- end }}
{{- end -}}

{{- define "cellmesh.adminCaVolume" -}}
{{- with (.Values.admin.tls).caSecret }}
admin-ca: {secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
{{- end }}
{{- end -}}

{{- define "cellmesh.adminScheme" -}}
{{- empty (.Values.admin.tls).existingSecret | ternary "http" "https" -}}
{{- end -}}

{{- $self := list $ "admin" }}
apiVersion: v1
kind: Service
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {{- include "cellmesh.selector" (list $ "persistence") | nindent 4 }}
  ports:
    - {name: admin, port: 7702, targetPort: admin}
