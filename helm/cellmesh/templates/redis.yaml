{{- if not .Values.redis.url }}
{{- $self := list $ "redis" }}
{{ include "cellmesh.storeService" (append $self 6379) }}
---
{{- /* A StatefulSet, though it has no volume: a Deployment could run two behind the one name. */}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-redis
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cellmesh.selector" $self | nindent 8 }}
    spec:
      {{- include "cellmesh.podSettings" (list $ 999 .Values.redis) | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "cellmesh.storeGraceSeconds" $ }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- /* Nothing goes to disk: by the time that Redis had restarted, SQL would hold newer records. */}}
          args: [redis-server, --save, "", --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              {{- include "cellmesh.secretRef" (append $self "password") | nindent 14 }}
          ports:
            - {name: client, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: client}
            periodSeconds: 3
          livenessProbe:
            exec:
              command: [redis-cli, -e, ping]
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            {{- include "cellmesh.waitForClients" (list $ `redis-cli client list | grep -qv ' addr=127.0.0.1:'`) | nindent 12 }}
          {{- include "cellmesh.containerSettings" .Values.redis | nindent 10 }}
{{- end }}
