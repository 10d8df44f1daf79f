# There is no replica count here. The chart leaves that field to `kubectl scale` or an autoscaler,
# so that an upgrade never undoes them.

image:
  # Required. Build it with deploy/Dockerfile.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For base and game-cell, which run the game's code. What is left empty is as in `image`.
# Changing only this rolls out a new version of the game, and leaves the gates and their page alone.
gameImage:
  repository: ""
  tag: ""

# One of the engine's bundled games, or the path of a game's library in the image.
game: realm
# What the bots of `helm test` play. Defaults to `game`.
scenario: ""
# Fixed once the database exists.
baseShards: 128
# How long a stopping pod waits for another to take its shards before it saves them to SQL.
drainSeconds: 20
# Variables for the five services, as in a container's `env`. One of the same name replaces the chart's.
extraEnv: []

# For every pod.
imagePullSecrets: []
nodeSelector: {}
tolerations: []

gate:
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
base:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
gameCell:
  # A cell splits when its tick takes this share of the time between two ticks.
  splitAbove: 0.5
  # The most cells that one space has for each pod: about the cores that a pod gets.
  cellsPerPod: 2
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 10
    # The mean of cellmesh_tick_load to keep to, through a custom metrics adapter. 0 leaves it out.
    tickLoad: 0.4
    # The mean use of the CPU request to keep to, in per cent, through the metrics server. 0 leaves it out.
    cpuPercent: 0
  resources:
    requests: {cpu: 100m, memory: 256Mi}
pathfinding:
  resources:
    requests: {cpu: 50m, memory: 64Mi}
persistence:
  resources:
    requests: {cpu: 50m, memory: 128Mi}

# Each server below is bundled unless its `url` names an outside one.

etcd:
  # http://host:2379, or several with commas between them.
  url: ""
  image: quay.io/coreos/etcd:v3.6.7
  storage: {size: 1Gi, className: ""}
  resources:
    requests: {cpu: 50m, memory: 128Mi}

postgresql:
  # postgres://user@host:5432/database
  url: ""
  # A Secret with the key `password`. Without one, the bundled server gets a generated password.
  existingSecret: ""
  image: docker.io/library/postgres:17-bookworm
  storage: {size: 8Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}

redis:
  # redis://[user@]host:6379[/database]
  url: ""
  # As for PostgreSQL. This password goes into a URL, so it must need no escaping.
  existingSecret: ""
  image: docker.io/library/redis:7.4-bookworm
  resources:
    requests: {cpu: 50m, memory: 128Mi}

jaeger:
  # False, with no `url`, turns tracing off.
  enabled: true
  # Any collector that takes OTLP: http://host:4318
  url: ""
  image: docker.io/jaegertracing/jaeger:2.15.0
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    # It keeps its traces in memory, and must not crowd out the game.
    limits: {memory: 1Gi}
