{{/*
When everything stops at once, each layer outlives the one that writes to it. Base and game-cell wait
drainSeconds for a replacement and take up to 20 s to save; persistence stays up to 25 s past drainSeconds;
the stores wait for persistence.
*/}}
{{- define "cellmesh.shardHostGraceSeconds" }}{{ add .Values.drainSeconds 25 }}{{ end }}
{{- define "cellmesh.persistenceGraceSeconds" }}{{ add .Values.drainSeconds 30 }}{{ end }}
{{- define "cellmesh.storeWaitSeconds" }}{{ include "cellmesh.persistenceGraceSeconds" . }}{{ end }}
{{- define "cellmesh.storeGraceSeconds" }}{{ add (include "cellmesh.storeWaitSeconds" .) 20 }}{{ end }}

{{/* Takes (list $ test): a preStop hook that returns once the shell test no longer finds a client. */}}
{{- define "cellmesh.waitForClients" -}}
preStop:
  exec:
    command:
      - sh
      - -c
      - |
        deadline=$(($(date +%s) + {{ include "cellmesh.storeWaitSeconds" (first .) }}))
        while [ "$(date +%s)" -lt "$deadline" ] && {{ last . }}; do sleep 1; done
{{- end }}
