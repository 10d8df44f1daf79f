{{ include "cellmesh.service" (dict
  "root" $ "name" "game-cell" "values" .Values.gameCell "image" .Values.gameImage
  "env" (include "cellmesh.gameEnv" $)
  "graceSeconds" (include "cellmesh.shardHostGraceSeconds" $)) }}
