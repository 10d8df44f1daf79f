{{ include "cellmesh.service" (dict
  "root" $ "name" "base" "values" .Values.base
  "env" (include "cellmesh.gameEnv" $)
  "graceSeconds" (include "cellmesh.shardHostGraceSeconds" $)) }}
