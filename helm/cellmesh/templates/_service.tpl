{{/*
One of the five services: its Deployment, its disruption budget and its least number of pods.
Takes a dict of root, name, values, graceSeconds, and optionally image, ports, preStopSeconds, loopbackName, and as YAML
text env and volumes. That maps names to sources, and each is mounted at /mnt/NAME, read-only unless `writes` names it.
*/}}
{{- define "cellmesh.service" -}}
{{- $ := .root -}}
{{- $self := list $ .name -}}
{{- $writes := .writes | default "" -}}
{{- $volumes := printf "%s\n%s" (include "cellmesh.sharedVolumes" $) (.volumes | default "") | fromYaml -}}
{{- $scheme := include "cellmesh.adminScheme" $ -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  {{- /* No replicas: Helm 3 would reset a `kubectl scale`, and Helm 4 would refuse the upgrade as a conflict. */}}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cellmesh.selector" $self | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7702"
        prometheus.io/scheme: {{ $scheme }}
    spec:
      {{- include "cellmesh.podSettings" (list $ 65532 .values) | nindent 6 }}
      terminationGracePeriodSeconds: {{ .graceSeconds }}
      topologySpreadConstraints: {{- include "cellmesh.spread" . | trim | nindent 8 }}
      {{- with .loopbackName }}
      hostAliases: [{ip: 127.0.0.1, hostnames: [{{ quote . }}]}]
      {{- end }}
      containers:
        - name: {{ .name }}
          {{- include "cellmesh.image" (list $ .image) | nindent 10 }}
          args: [{{ .name }}]
          env: {{- include "cellmesh.env" . | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 7710}
            - {name: admin, containerPort: 7702}
            {{- range $name, $port := .ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          {{- /* Patient, because a restart costs state where a busy node only costs time. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ upper $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .preStopSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          {{- include "cellmesh.containerSettings" .values | nindent 10 }}
      {{- with $volumes }}
          volumeMounts:
            {{- range $name, $_ := . }}
            - {name: {{ $name }}, mountPath: /mnt/{{ $name }}, readOnly: {{ ne $name $writes }}}
            {{- end }}
      volumes:
        {{- range $name, $source := . }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  {{- /* minAvailable would hold a node drain for ever at one replica. An evicted pod waits for its replacement itself. */}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "cellmesh.selector" $self | nindent 6 }}
{{- include "cellmesh.replicaFloor" . }}
{{- end }}

{{/* Server-side apply refuses a name that is listed twice, so the chart's entry gives way to the user's. */}}
{{- define "cellmesh.env" -}}
{{- $env := .root.Values.extraEnv | default list -}}
{{- $taken := dict -}}
{{- range $env }}{{ $_ := set $taken .name true }}{{ end -}}
{{- range list (include "cellmesh.sharedEnv" .root) (include "cellmesh.cpusEnv" .values) .env | join "\n" | fromYamlArray -}}
{{- if not (hasKey $taken .name) }}{{ $env = append $env . }}{{ end -}}
{{- end -}}
{{- toYaml $env -}}
{{- end }}

{{/*
Takes a service's values. Kubernetes rounds the cores up. It would give the node's cores for a limit that is not set,
so the request stands in for that.
*/}}
{{- define "cellmesh.cpusEnv" -}}
{{- $resources := .resources | default dict -}}
{{- $source := "" -}}
{{- range $kind := list "requests" "limits" -}}
{{- if regexMatch "[1-9]" ((get $resources $kind | default dict).cpu | default "" | toString) }}{{ $source = $kind }}{{ end -}}
{{- end -}}
{{- with $source -}}
- name: CELLMESH_CPUS
  valueFrom: {resourceFieldRef: {resource: {{ . }}.cpu, divisor: "1"}}
{{- end -}}
{{- end }}

{{- define "cellmesh.sharedVolumes" -}}
{{- include "cellmesh.storeTlsVolumes" (list . "etcd") }}
{{- with (.Values.admin.tls).existingSecret }}
admin-tls: {secret: {secretName: {{ quote . }}}}
{{- end }}
{{- end }}

{{- define "cellmesh.sharedEnv" -}}
- name: CELLMESH_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: CELLMESH_ADVERTISE
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- /* Both IP families, or IPv4 alone where the kernel has no IPv6. */}}
- {name: CELLMESH_BIND, value: "::"}
{{- if (.Values.admin.tls).existingSecret }}
- {name: CELLMESH_ADMIN_TLS_CERT, value: /mnt/admin-tls/tls.crt}
- {name: CELLMESH_ADMIN_TLS_KEY, value: /mnt/admin-tls/tls.key}
{{- end }}
- {name: CELLMESH_ETCD, value: {{ .Values.etcd.url | default (printf "http://%s-etcd:2379" .Release.Name) | quote }}}
{{- if not .Values.etcd.url }}
{{- /* etcd has no flag for a password, so the first service to reach it sets one. */}}
- {name: CELLMESH_ETCD_ENABLE_AUTH, value: "true"}
{{- end }}
{{- with empty .Values.etcd.url | ternary "root" .Values.etcd.user }}
- {name: CELLMESH_ETCD_USER, value: {{ quote . }}}
- name: CELLMESH_ETCD_PASSWORD
  {{- include "cellmesh.secretRef" (list $ "etcd" "password") | nindent 2 }}
{{- end }}
{{- include "cellmesh.storeTlsEnv" (list $ "etcd" "CELLMESH_ETCD_CA" "CELLMESH_ETCD_CERT" "CELLMESH_ETCD_KEY") }}
- name: CELLMESH_MESH_SECRET
  {{- include "cellmesh.secretRef" (list $ "mesh" "secret") | nindent 2 }}
{{- /* Keeps releases apart that share an outside etcd. */}}
- {name: CELLMESH_CLUSTER, value: "{{ .Release.Name }}.{{ .Release.Namespace }}"}
- {name: CELLMESH_DRAIN_SECONDS, value: "{{ int .Values.drainSeconds }}"}
- {name: CELLMESH_LOG_FORMAT, value: json}
{{- if .Values.jaeger.url }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .Values.jaeger.url }}}
{{- else if .Values.jaeger.enabled }}
{{- /* Every Jaeger takes Zipkin, also the one that the cluster test can install, which predates OTLP. */}}
- {name: OTEL_TRACES_EXPORTER, value: zipkin}
- {name: OTEL_EXPORTER_ZIPKIN_ENDPOINT, value: "http://{{ .Release.Name }}-jaeger:9411/api/v2/spans"}
{{- end }}
{{- end }}

{{- define "cellmesh.gameEnv" -}}
- {name: CELLMESH_GAME, value: {{ quote .Values.game }}}
{{- end }}

{{- define "cellmesh.cellEnv" -}}
{{ include "cellmesh.gameEnv" . }}
- {name: CELLMESH_SPLIT_ABOVE, value: {{ quote .Values.gameCell.splitAbove }}}
- {name: CELLMESH_CELLS_PER_POD, value: "{{ int .Values.gameCell.cellsPerPod }}"}
{{- end }}
