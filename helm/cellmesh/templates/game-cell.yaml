{{ include "cellmesh.service" (dict
  "root" $ "name" "game-cell" "values" .Values.gameCell
  "env" (include "cellmesh.gameEnv" $)
  "graceSeconds" (include "cellmesh.shardHostGraceSeconds" $)) }}
