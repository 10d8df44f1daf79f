{{ include "cellmesh.service" (dict
  "root" $ "name" "base" "values" .Values.base "image" .Values.gameImage
  "env" (include "cellmesh.gameEnv" $)
  "graceSeconds" (include "cellmesh.shardHostGraceSeconds" $)) }}
