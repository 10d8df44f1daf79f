{{/* How many pods a service has, and where they run. Each template takes the dict that cellmesh.service takes. */}}

{{/*
Keeps a service at `minReplicas` or more, by an autoscaler that may scale neither up nor down. Kubernetes enforces an
autoscaler's bounds even so, and with no metrics server. A count in the Deployment would undo a `kubectl scale` at each
upgrade, rollback or sync. A Deployment that is scaled to 0 stays there.
*/}}
{{- define "cellmesh.replicaFloor" -}}
{{- if and (gt (int .values.minReplicas) 1) (not (.values.autoscaling).enabled) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "cellmesh.metadata" (list .root .name) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .root.Release.Name }}-{{ .name }}}
  minReplicas: {{ .values.minReplicas }}
  maxReplicas: 10000
  behavior:
    scaleUp: {selectPolicy: Disabled}
    scaleDown: {selectPolicy: Disabled}
{{- end }}
{{- end }}

{{- define "cellmesh.spread" -}}
{{- $isRequired := eq (.root.Values.spreadOverNodes | default "") "required" -}}
{{- $rules := dict "kubernetes.io/hostname" ($isRequired | ternary "DoNotSchedule" "ScheduleAnyway") -}}
{{- /* Only beside a required rule. With two preferences, the scheduler ignores both on nodes that have no zone. */ -}}
{{- if $isRequired }}{{ $_ := set $rules "topology.kubernetes.io/zone" "ScheduleAnyway" }}{{ end -}}
{{- range $key, $otherwise := $rules }}
- maxSkew: 1
  topologyKey: {{ $key }}
  whenUnsatisfiable: {{ $otherwise }}
  {{- /* A dead or cordoned node would count as an empty one, and hold back the pods that replace its own. */}}
  nodeTaintsPolicy: Honor
  {{- /* Counting the old pods of a rollout too could leave all the new ones on one node. */}}
  matchLabelKeys: [pod-template-hash]
  labelSelector:
    matchLabels: {{- include "cellmesh.selector" (list $.root $.name) | nindent 6 }}
{{- end }}
{{- end }}
