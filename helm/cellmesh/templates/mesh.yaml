{{- if not .Values.mesh.existingSecret }}
{{- $self := list $ "mesh" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "cellmesh.metadata" $self | nindent 2 }}
  annotations:
    {{- /* Pods outlive an uninstall while they save. Those of a quick reinstall must not take them for dead. */}}
    helm.sh/resource-policy: keep
data: {{- include "cellmesh.secretData" (append $self "secret") | nindent 2 }}
{{- end }}
