{{- /*
The generated Secrets are made in the cluster, by a Job that runs before each install and upgrade and leaves those that
exist as they are. They are in no manifest, so neither a render without `lookup` nor a rollback can change one.
*/ -}}

{{- /* Takes (list $ weight). */ -}}
{{- define "cellmesh.hookAnnotations" -}}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: "{{ last . }}"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- /* Takes (list $ arguments). */ -}}
{{- define "cellmesh.secretsPod" -}}
{{- $ := first . -}}
{{- $settings := dict "resources" (dict "requests" (dict "cpu" "10m" "memory" "32Mi")) "usesApi" true -}}
metadata:
  labels:
    {{- include "cellmesh.selector" (list $ "secrets") | nindent 4 }}
    {{- /* A service mesh's sidecar would keep the Job from ending. */}}
    sidecar.istio.io/inject: "false"
  annotations:
    linkerd.io/inject: disabled
spec:
  {{- include "cellmesh.podSettings" (list $ 65532 $settings) | nindent 2 }}
  serviceAccountName: {{ $.Release.Name }}-secrets
  restartPolicy: Never
  containers:
    - name: secrets
      {{- include "cellmesh.image" (list $ dict) | nindent 6 }}
      args:
        - make-secrets
        - --label=app.kubernetes.io/name=cellmesh
        - --label=app.kubernetes.io/instance={{ $.Release.Name }}
        {{- toYaml (last .) | nindent 8 }}
      {{- include "cellmesh.containerSettings" $settings | nindent 6 }}
{{- end -}}

{{- $names := list }}
{{- $arguments := list }}
{{- $claim := "" }}
{{- range $component, $key := dict "mesh" "secret" "admin" "token" "etcd" "password" "postgresql" "password" "redis" "password" }}
{{- $values := get $.Values $component }}
{{- if not (or $values.existingSecret $values.url) }}
{{- $name := printf "%s-%s" $.Release.Name $component }}
{{- $argument := printf "%s:%s" $name $key }}
{{- if eq $component "postgresql" }}
{{- /* Only the old password opens a volume that has outlived an uninstall. */}}
{{- $claim = printf "data-%s-0" $name }}
{{- $argument = printf "%s:%s" $argument $claim }}
{{- end }}
{{- $names = append $names $name }}
{{- $arguments = append $arguments $argument }}
{{- end }}
{{- end }}

{{- if $names }}
{{- $self := list $ "secrets" }}
{{- $metadata := printf "%s\n%s" (include "cellmesh.metadata" $self) (include "cellmesh.hookAnnotations" (list $ -1)) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, patch], resourceNames: {{ toJson $names }}}
  {{- /* RBAC cannot limit a creation by name. */}}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  {{- with $claim }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get], resourceNames: [{{ . }}]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-secrets}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-secrets, namespace: {{ quote .Release.Namespace }}}
{{- if .Values.networkPolicy.enabled }}
---
{{- /* For a namespace that denies by default. The API server's address and port differ from cluster to cluster. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: [{}]
{{- end }}
---
{{- $pod := include "cellmesh.secretsPod" (list $ $arguments) }}
{{- $job := printf "%s\n%s" (include "cellmesh.metadata" $self) (include "cellmesh.hookAnnotations" (list $ 0)) | fromYaml }}
{{- /* A Job's pod cannot change, so `kubectl apply` needs a new name for a new one. */}}
{{- $_ := set $job "name" (printf "%s-%s" $job.name (sha256sum $pod | trunc 8)) }}
{{- $_ := set $job.annotations "helm.sh/hook-output-log-policy" "hook-failed" }}
apiVersion: batch/v1
kind: Job
metadata: {{- toYaml $job | nindent 2 }}
spec:
  backoffLimit: 1
  ttlSecondsAfterFinished: 3600
  template: {{- $pod | nindent 4 }}
{{- end }}
