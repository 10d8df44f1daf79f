{{- if not .Values.postgresql.url }}
{{- $self := list $ "postgresql" }}
{{ include "cellmesh.storeService" (append $self 5432) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-postgresql
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cellmesh.selector" $self | nindent 8 }}
    spec:
      {{- include "cellmesh.podSettings" (list $ 999 .Values.postgresql) | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "cellmesh.storeGraceSeconds" $ }}
      containers:
        - name: postgresql
          image: {{ quote .Values.postgresql.image }}
          env:
            - {name: POSTGRES_USER, value: cellmesh}
            - {name: POSTGRES_DB, value: cellmesh}
            - name: POSTGRES_PASSWORD
              {{- include "cellmesh.secretRef" (append $self "password") | nindent 14 }}
            {{- /* initdb must own its directory and find it empty, which the root of a volume is not. */}}
            - {name: PGDATA, value: /data/postgresql}
          ports:
            - {name: client, containerPort: 5432}
          {{- /*
          Over TCP, because the entry point first runs a server on the socket alone. There is no liveness
          probe: it would interrupt a long crash recovery, and the server exits when it cannot go on.
          */}}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=cellmesh]
            periodSeconds: 3
            timeoutSeconds: 5
          lifecycle:
            {{- $clients := "SELECT count(*) FROM pg_stat_activity WHERE client_addr <> '127.0.0.1'" }}
            {{- include "cellmesh.waitForClients" (list $ (printf `[ "$(psql -U cellmesh -Atc "%s")" != 0 ]` $clients)) | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
          {{- include "cellmesh.containerSettings" .Values.postgresql | nindent 10 }}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates: {{- include "cellmesh.dataClaim" .Values.postgresql.storage | nindent 4 }}
{{- end }}
