# There is no replica count here. The chart leaves that field to `kubectl scale` or an autoscaler,
# so that an upgrade never undoes them. A service's `minReplicas` is only a floor under them.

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
# What the bots of `helm test` play. By default it is the game's own bot, or else they go by its schema.
scenario: ""
# Fixed once the database exists.
baseShards: 128
# How long a stopping pod waits for another to take its shards before it saves them to SQL.
drainSeconds: 20
# Variables for the five services, as in a container's `env`. One of the same name replaces the chart's.
extraEnv: []

# Whether a service's pods must spread evenly over the nodes, or only try to: `required` or `preferred`.
spreadOverNodes: preferred

# For every pod. A `nodeSelector` under a bundled server replaces this one for it.
imagePullSecrets: []
nodeSelector: {}
tolerations: []

# Whatever ends in `Secret` below is the name of a Secret in the release's namespace.

mesh:
  # With the key `secret`, by which the five services know each other. Without one, that is generated.
  existingSecret: ""

admin:
  # With the key `token`, for `cellmesh ctl` and the console. Without one, that is generated.
  existingSecret: ""
  # Where people reach Jaeger, for the console's links. Defaults to a port-forward of the bundled one.
  tracesUrl: ""
  tls:
    # Of the type kubernetes.io/tls. Every pod's admin port then takes only TLS.
    existingSecret: ""
    # A name in that certificate that means nothing else, for persistence takes it to be itself.
    host: ""
    # What signed the certificate, under the key `ca.crt`, unless a public authority did.
    caSecret: ""

login:
  # True or false. Left null, guests are let in unless JWTs are taken.
  guests: null
  jwt:
    # Each of these two is one value or a list.
    issuer: ""
    audience: ""
    # One of these three: where the issuer publishes its keys,
    jwksUrl: ""
    # its public key in PEM, under the key `public.pem`,
    publicKeySecret: ""
    # or the secret that it signs with, under the key `secret`.
    existingSecret: ""
    # Further issuers with keys of their own, by name. Each takes the values above:
    #   apple: {issuer: "https://appleid.apple.com", audience: [com.example.game], jwksUrl: "https://appleid.apple.com/auth/keys"}
    providers: {}

networkPolicy:
  enabled: true
  # Who else may reach the admin ports and Jaeger's page, as in a NetworkPolicy's `from`: Prometheus, a web shop.
  adminFrom: []
  # What all services but persistence may reach outside the release, as in a NetworkPolicy's `egress`.
  # Left empty, that is the ports in etcd.url and jaeger.url, at any address.
  egress: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # For all three, if your Prometheus or Grafana selects by a label.
  labels: {}

gate:
  minReplicas: 1
  service:
    type: ClusterIP
    annotations: {}
    # Local keeps a player's own address, which bans and limits go by. It has no effect on a ClusterIP.
    externalTrafficPolicy: Local
    # Every IP family that the cluster has. SingleStack suits a load balancer that takes only one.
    ipFamilyPolicy: PreferDualStack
  tls:
    # Of the type kubernetes.io/tls. Both ports then take only TLS.
    existingSecret: ""
    # A name in that certificate, which `helm test` checks it against.
    host: ""
  # At one gate. Left null, 256 for a public address and no limit for a private one.
  connectionsPerAddress: null
  # From one connection.
  callsPerSecond: 200
  # The networks of the proxies that are believed about a player's address.
  trustedProxies: []
  # Whether they say it by the PROXY protocol, and not by X-Forwarded-For.
  proxyProtocol: false
  # A database in MaxMind's format, which gives each address its country.
  regions:
    # As in a pod's `volumes`, without the name: {persistentVolumeClaim: {claimName: geoip}}
    volume: {}
    # Its path in that volume.
    file: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
base:
  minReplicas: 1
  resources:
    requests: {cpu: 100m, memory: 128Mi}
gameCell:
  minReplicas: 1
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
  minReplicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}
persistence:
  minReplicas: 1
  # The HTTP endpoints that the game may call, by name. The key `secret` of `existingSecret` is sent as a bearer
  # token, or as it is in `header`:
  #   shop: {url: "https://shop.example.com/grant", existingSecret: shop-key, header: X-Api-Key}
  endpoints: {}
  events:
    # How long behaviour events stay in SQL.
    days: 90
    # As gate.regions.volume. Each pod also writes them there, to one file of JSON Lines a day.
    volume: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}

# Each server below is bundled unless its `url` names an outside one. For an outside store, `tls.caSecret` has
# what signed its certificate, under the key `ca.crt`, and `tls.clientSecret` is a kubernetes.io/tls Secret to show it.

etcd:
  # http://host:2379 or https://, or several with commas between them.
  url: ""
  # For an outside one that asks who calls. The bundled one has the user root.
  user: ""
  # A Secret with the key `password`. Without one, the bundled server gets a generated password.
  existingSecret: ""
  tls: {caSecret: "", clientSecret: ""}
  image: quay.io/coreos/etcd:v3.6.7
  nodeSelector: {}
  # A quarter of it is etcd's quota. Give it at least 512Mi, or etcd's log may not fit beside that.
  storage: {size: 1Gi, className: ""}
  resources:
    requests: {cpu: 50m, memory: 128Mi}

postgresql:
  # postgres://user@host:5432/database. Its certificate is verified, unless the URL has another `sslmode`.
  url: ""
  # A Secret with the key `password`. Without one, the bundled server gets a generated password.
  existingSecret: ""
  tls: {caSecret: "", clientSecret: ""}
  image: docker.io/library/postgres:17-bookworm
  nodeSelector: {}
  storage: {size: 8Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}

redis:
  # redis://[user@]host:6379[/database], or redis+sentinel://[user@]host:26379,host2:26379/MASTER[/database].
  # With TLS, either starts with rediss.
  url: ""
  # As for PostgreSQL.
  existingSecret: ""
  # With the key `password`, if the sentinels have a password of their own.
  sentinelSecret: ""
  tls: {caSecret: "", clientSecret: ""}
  image: docker.io/library/redis:7.4-bookworm
  nodeSelector: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}

jaeger:
  # False, with no `url`, turns tracing off.
  enabled: true
  # Any collector that takes OTLP: http://host:4318
  url: ""
  image: docker.io/jaegertracing/jaeger:2.15.0
  nodeSelector: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    # It keeps its traces in memory, and must not crowd out the game.
    limits: {memory: 1Gi}
