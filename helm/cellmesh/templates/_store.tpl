{{/*
Takes (list $ component port). Headless, so that clients connect to the pod itself and their connections
survive `helm uninstall` removing the Service before the last saves. The address stays published while the
pod waits in preStop.
*/}}
{{- define "cellmesh.storeService" -}}
{{- $self := initial . -}}
apiVersion: v1
kind: Service
metadata: {{- include "cellmesh.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "cellmesh.selector" $self | nindent 4 }}
  ports:
    - {name: client, port: {{ last . }}}
{{- end }}

{{/* Takes a store's `storage` values. */}}
{{- define "cellmesh.dataClaim" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    {{- with .className }}
    storageClassName: {{ quote . }}
    {{- end }}
    resources:
      requests: {storage: {{ .size }}}
{{- end }}

{{/* Takes a size such as 1.5Gi, and gives its bytes. */}}
{{- define "cellmesh.bytes" -}}
{{- $units := dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- mulf (regexFind "^[0-9.]+" .) (get $units (regexFind "[MGT]i?$" .)) | int64 -}}
{{- end }}

{{/* Takes (list $ store ca cert key): the three variables that name an outside store's files for TLS. */}}
{{- define "cellmesh.storeTlsEnv" -}}
{{- $store := index . 1 -}}
{{- $tls := (get (first .).Values $store).tls -}}
{{- if $tls.caSecret }}
- {name: {{ index . 2 }}, value: /mnt/{{ $store }}-ca/ca.crt}
{{- end }}
{{- if $tls.clientSecret }}
- {name: {{ index . 3 }}, value: /mnt/{{ $store }}-client/tls.crt}
- {name: {{ index . 4 }}, value: /mnt/{{ $store }}-client/tls.key}
{{- end }}
{{- end }}

{{/* Takes (list $ store): the volumes of those files. An authority's Secret may hold its key too, which stays out. */}}
{{- define "cellmesh.storeTlsVolumes" -}}
{{- $store := last . -}}
{{- $tls := (get (first .).Values $store).tls -}}
{{- with $tls.caSecret }}
{{ $store }}-ca: {secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
{{- end }}
{{- with $tls.clientSecret }}
{{ $store }}-client: {secret: {secretName: {{ quote . }}}}
{{- end }}
{{- end }}
