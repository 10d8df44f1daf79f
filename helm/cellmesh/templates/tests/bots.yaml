apiVersion: v1
kind: Pod
metadata:
  {{- include "cellmesh.metadata" (list $ "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    {{- /* Kept after a success too, or `helm test --logs` would find nothing to show. */}}
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "cellmesh.podSettings" (list $ 65532) | nindent 2 }}
  restartPolicy: Never
  activeDeadlineSeconds: 240
  containers:
    - name: bots
      {{- include "cellmesh.image" (list $ dict) | nindent 6 }}
      args:
        - bots
        - --gate=ws://{{ .Release.Name }}-gate:7700/ws
        - {{ printf "--scenario=%s" (.Values.scenario | default .Values.game) | quote }}
        - --players=10
        - --seconds=10
      {{- include "cellmesh.containerSettings" (dict "resources" (dict "requests" (dict "cpu" "50m" "memory" "64Mi"))) | nindent 6 }}
