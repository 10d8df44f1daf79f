{{- if and .Values.jaeger.enabled (not .Values.jaeger.url) }}
{{- $self := list $ "jaeger" }}
apiVersion: v1
kind: Service
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {{- include "cellmesh.selector" $self | nindent 4 }}
  ports:
    - {name: query, port: 16686}
    - {name: zipkin, port: 9411}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  {{- /* Two at once would each hold half of every trace. */}}
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cellmesh.selector" $self | nindent 8 }}
    spec:
      {{- include "cellmesh.podSettings" (list $ 10001 .Values.jaeger) | nindent 6 }}
      containers:
        - name: jaeger
          image: {{ quote .Values.jaeger.image }}
          ports:
            - {name: query, containerPort: 16686}
            - {name: zipkin, containerPort: 9411}
          readinessProbe:
            httpGet: {path: /, port: query}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /, port: query}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          {{- include "cellmesh.containerSettings" .Values.jaeger | nindent 10 }}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- end }}
