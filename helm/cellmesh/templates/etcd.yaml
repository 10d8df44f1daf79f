{{- if not .Values.etcd.url }}
{{- $self := list $ "etcd" }}
{{ include "cellmesh.storeService" (append $self 2379) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-etcd
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cellmesh.selector" $self | nindent 8 }}
    spec:
      {{- include "cellmesh.podSettings" (list $ 65532 .Values.etcd) | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "cellmesh.storeGraceSeconds" $ }}
      containers:
        - name: etcd
          image: {{ quote .Values.etcd.image }}
          command:
            - /usr/local/bin/etcd
            - --data-dir=/data/etcd
            {{- /* To a Go program this means both IP families, or whichever of them the kernel has. */}}
            - --listen-client-urls=http://0.0.0.0:2379
            - --advertise-client-urls=http://{{ .Release.Name }}-etcd:2379
            - --listen-peer-urls=http://127.0.0.1:2380
            - --initial-advertise-peer-urls=http://127.0.0.1:2380
            - --initial-cluster=default=http://127.0.0.1:2380
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention=10m
            {{- /*
            A quarter of the volume, up to the 8 GiB that etcd supports. A defragmentation copies the database, which takes
            another quarter. The rest is for the log's files of 64 MB, which frequent snapshots let etcd delete.
            */}}
            - --quota-backend-bytes={{ min (div (include "cellmesh.bytes" .Values.etcd.storage.size) 4) 8589934592 }}
            - --snapshot-count=10000
            - --max-wals=2
            {{- /* The least that etcd takes. A random password gains nothing from a slow hash, and each connection pays for it. */}}
            - --bcrypt-cost=4
          ports:
            - {name: client, containerPort: 2379}
          readinessProbe:
            httpGet: {path: /health, port: client}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /version, port: client}
            timeoutSeconds: 5
            failureThreshold: 12
          lifecycle:
            {{- /* The image has no shell with which to look for clients, so it waits out their longest shutdown. */}}
            preStop:
              sleep: {seconds: {{ include "cellmesh.storeWaitSeconds" $ }}}
          volumeMounts:
            - {name: data, mountPath: /data}
          {{- include "cellmesh.containerSettings" .Values.etcd | nindent 10 }}
  volumeClaimTemplates: {{- include "cellmesh.dataClaim" .Values.etcd.storage | nindent 4 }}
{{- end }}
