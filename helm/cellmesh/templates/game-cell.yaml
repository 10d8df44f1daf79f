{{ include "cellmesh.service" (dict
  "root" $ "name" "game-cell" "values" .Values.gameCell "image" .Values.gameImage
  "env" (include "cellmesh.cellEnv" $)
  "graceSeconds" (include "cellmesh.shardHostGraceSeconds" $)) }}
{{- with .Values.gameCell.autoscaling }}
{{- if .enabled }}
{{- if not (or (float64 .tickLoad) .cpuPercent) }}{{ fail "gameCell.autoscaling needs a tickLoad or a cpuPercent" }}{{ end }}
{{- $minReplicas := max .minReplicas $.Values.gameCell.minReplicas }}
{{- if gt $minReplicas (int .maxReplicas) }}{{ fail "A minReplicas of gameCell is above maxReplicas of its autoscaling" }}{{ end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "cellmesh.metadata" (list $ "game-cell") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-game-cell}
  minReplicas: {{ $minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    {{- with float64 .tickLoad }}
    - type: Pods
      pods:
        metric: {name: cellmesh_tick_load}
        target: {type: AverageValue, averageValue: {{ mulf . 1000 | ceil | int }}m}
    {{- end }}
    {{- with .cpuPercent }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ . }}}
    {{- end }}
  behavior:
    {{- /* Each pod that goes has its cells merged or moved, so let that show in the load before the next does. */}}
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
{{- end }}
{{- end }}
