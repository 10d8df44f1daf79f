# For a world that must outlive the loss of a node. Give it before your own values:
#   helm install mygame helm/cellmesh --values helm/cellmesh/values-production.yaml --values values.yaml
#
# Each bundled store is still one pod, and the world waits while its node is down. Name replicated ones in etcd.url,
# postgresql.url and redis.url.

spreadOverNodes: required

# The requests are a starting point. Raise them to what your game uses.
gate:
  minReplicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
base:
  minReplicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
gameCell:
  minReplicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
pathfinding:
  minReplicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
persistence:
  minReplicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
