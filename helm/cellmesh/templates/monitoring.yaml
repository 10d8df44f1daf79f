{{- /* Takes (list $ component labels). The operator's labels win. */ -}}
{{- define "cellmesh.monitoringMetadata" -}}
{{- $metadata := include "cellmesh.metadata" (initial .) | fromYaml -}}
{{- $_ := mergeOverwrite $metadata.labels (last .) ((first .).Values.monitoring.labels | default dict) -}}
{{- toYaml $metadata -}}
{{- end -}}

{{- $job := printf "cellmesh/%s/%s" .Release.Namespace .Release.Name }}
{{- if .Values.monitoring.serviceMonitor }}
{{- $self := list $ "metrics" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  {{- /* Of one IP family, or Prometheus would scrape each pod twice. */}}
  clusterIP: None
  publishNotReadyAddresses: true
  {{- /* Of these pods, only the five services have a port of that name. */}}
  selector: {{- omit (include "cellmesh.selector" $self | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 4 }}
  ports:
    - {name: admin, port: 7702, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "cellmesh.monitoringMetadata" (append $self dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  endpoints:
    - port: admin
      interval: 15s
      {{- with .Values.admin.tls }}
      {{- if .existingSecret }}
      scheme: https
      tlsConfig:
        serverName: {{ quote .host }}
        {{- with .caSecret }}
        ca: {secret: {name: {{ quote . }}, key: ca.crt}}
        {{- end }}
      {{- end }}
      {{- end }}
      {{- /* Or the Operator's `service` label would push ours aside. */}}
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "cellmesh.monitoringMetadata" (list $ "alerts" dict) | nindent 2 }}
{{- /* Narrowed to this release, or two releases would each raise the other's alerts too. */}}
spec: {{- .Files.Get "monitoring/alerts.yaml" | replace `job=~"cellmesh.*"` (printf "job=%q" $job) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "cellmesh.monitoringMetadata" (list $ "dashboard" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  cellmesh.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
