{{- /* The pause before SIGTERM lets the Service stop sending new players to a pod that is about to close. */ -}}
{{ include "cellmesh.service" (dict
  "root" $ "name" "gate" "values" .Values.gate
  "env" (include "cellmesh.gameEnv" $)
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
  selector: {{- include "cellmesh.selector" (list $ "gate") | nindent 4 }}
  ports:
    - {name: http, port: 7700, targetPort: http}
    - {name: tcp, port: 7701, targetPort: tcp}
