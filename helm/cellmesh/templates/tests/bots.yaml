{{- $host := .Values.gate.tls.host }}
{{- $gate := printf "--gate=%s://%s:7700/ws" (empty $host | ternary "ws" "wss") ($host | default (printf "%s-gate" .Release.Name)) }}
{{- $settings := dict "resources" (dict "requests" (dict "cpu" "50m" "memory" "64Mi")) }}
{{- $hasGuests := eq (include "cellmesh.guests" $) "true" }}
{{- $adminHost := and (not $hasGuests) (.Values.admin.tls).host }}
{{- $admin := printf "--admin=%s://%s:7702" (include "cellmesh.adminScheme" $) ($adminHost | default (printf "%s-admin" .Release.Name)) }}
{{- /* The name in a certificate, by the Service that it must lead to. */}}
{{- $aliases := dict }}
{{- $volumes := dict }}
{{- with $host }}
{{- $_ := set $aliases "gate" . }}
{{- /* The Secret of a public authority's certificate has no such key. */}}
{{- $items := list (dict "key" "ca.crt" "path" "ca.crt") }}
{{- $_ := set $volumes "ca" (dict "secret" (dict "secretName" $.Values.gate.tls.existingSecret "items" $items "optional" true)) }}
{{- end }}
{{- with $adminHost }}
{{- $_ := set $aliases "admin" . }}
{{- $volumes = merge $volumes (include "cellmesh.adminCaVolume" $ | fromYaml) }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "cellmesh.metadata" (list $ "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    {{- /* Kept after a success too, or `helm test --logs` would find nothing to show. */}}
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "cellmesh.podSettings" (list $ 65532 $settings) | nindent 2 }}
  restartPolicy: Never
  activeDeadlineSeconds: 240
  containers:
    - name: bots
      {{- include "cellmesh.image" (list $ .Values.gameImage) | nindent 6 }}
      {{- if $hasGuests }}
      args:
        - bots
        - {{ $gate }}
        - {{ printf "--game=%s" .Values.game | quote }}
        {{- with .Values.scenario }}
        - {{ printf "--scenario=%s" . | quote }}
        {{- end }}
        - --players=10
        - --seconds=10
      {{- else }}
      {{- /* Bots are guests, so they cannot play here. */}}
      command:
        - sh
        - -ec
        - |
          pods=$(cellmesh ctl {{ $admin }} pods)
          echo "$pods"
          for service in gate base game-cell pathfinding persistence; do
            echo "$pods" | grep -q " $service " || { echo "The world has no $service."; exit 1; }
          done
          report=$(cellmesh bots {{ $gate }} --players=1 --seconds=1 2>&1) || true
          echo "$report" | grep bad_login || { echo "$report"; echo "The gate has not refused a guest."; exit 1; }
          echo "All five services are in the world, and the gate refuses guests."
      {{- end }}
      env:
        {{- if not $hasGuests }}
        - name: CELLMESH_ADMIN_TOKEN
          {{- include "cellmesh.secretRef" (list $ "admin" "token") | nindent 10 }}
        {{- include "cellmesh.adminCaEnv" $ | nindent 8 }}
        {{- end }}
        - {name: SSL_CERT_DIR, value: /etc/ssl/certs}
        {{- if $host }}
        - {name: SSL_CERT_FILE, value: /mnt/ca/ca.crt}
        {{- end }}
      {{- include "cellmesh.containerSettings" $settings | nindent 6 }}
  {{- if $aliases }}
      volumeMounts:
        {{- range $name, $_ := $volumes }}
        - {name: {{ $name }}, mountPath: /mnt/{{ $name }}, readOnly: true}
        {{- end }}
        - {name: hosts, mountPath: /etc/hosts, subPath: hosts, readOnly: true}
  {{- /* Leads each certificate's name to this release's Service, whose address is not known when this is rendered. */}}
  initContainers:
    - name: hosts
      {{- include "cellmesh.image" (list $ dict) | nindent 6 }}
      command:
        - sh
        - -ec
        - |
          {{- range $service, $alias := $aliases }}
          found=$(getent hosts {{ $.Release.Name }}-{{ $service }})
          echo "$found {{ $alias }}" >>/mnt/hosts/hosts
          {{- end }}
      volumeMounts:
        - {name: hosts, mountPath: /mnt/hosts}
      {{- include "cellmesh.containerSettings" $settings | nindent 6 }}
  volumes:
    - {name: hosts, emptyDir: {}}
    {{- range $name, $source := $volumes }}
    - name: {{ $name }}
      {{- toYaml $source | nindent 6 }}
    {{- end }}
  {{- end }}
