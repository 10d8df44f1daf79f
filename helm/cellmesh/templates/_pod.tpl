{{/* What every pod of the release shares. A template here takes (list $ component) unless it takes $. */}}

{{/* Pods carry only these labels: one with a version in it would restart the stores at every upgrade. */}}
{{- define "cellmesh.selector" -}}
app.kubernetes.io/name: cellmesh
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "cellmesh.metadata" -}}
{{- $ := first . -}}
name: {{ $.Release.Name }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "cellmesh.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ $.Chart.Name }}-{{ $.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes (list $ uid values), where the component's values may have a nodeSelector of their own, and `usesApi`. */}}
{{- define "cellmesh.podSettings" -}}
{{- $ := first . -}}
{{- $uid := index . 1 -}}
{{- $own := last . -}}
automountServiceAccountToken: {{ $own.usesApi | default false }}
{{- /* Kubernetes would set CELLMESH_* variables for a release named cellmesh, and they would be read as flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $uid }}
  runAsGroup: {{ $uid }}
  fsGroup: {{ $uid }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $own $key | default (get $.Values $key) }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a component's values. */}}
{{- define "cellmesh.containerSettings" -}}
resources: {{- toYaml (.resources | default dict) | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list $ override), where that may have a repository and a tag of its own. */}}
{{- define "cellmesh.image" -}}
{{- $ := first . -}}
{{- $own := last . | default dict -}}
{{- $tag := $own.tag | default $.Values.image.tag | default $.Chart.AppVersion -}}
image: {{ printf "%s:%v" ($own.repository | default $.Values.image.repository) $tag | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
{{- end }}
