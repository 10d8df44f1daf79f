{{ include "cellmesh.service" (dict
  "root" $ "name" "pathfinding" "values" .Values.pathfinding
  "graceSeconds" (add .Values.drainSeconds 5)) }}
