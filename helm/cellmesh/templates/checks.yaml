{{- /* What the schema cannot say, or cannot say in a sentence. */ -}}
{{- if not .Values.image.repository }}
{{- fail "Name the image: --set image.repository=NAME --set image.tag=TAG. deploy/Dockerfile builds it." }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
{{- fail "image.repository must not include a tag or digest: put that in image.tag." }}
{{- end }}
{{- if kindIs "float64" .Values.image.tag }}
{{- fail "image.tag was read as a number, which may have changed it: put it in quotes." }}
{{- end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,40}$" .Release.Name) }}
{{- fail "The release's name goes into Service and pod names: start it with a letter, use no dots, and keep it to 41 characters." }}
{{- end }}

{{- with .Values.etcd.url }}
{{- if not (regexMatch "^(http://[^,\\s]+(,http://[^,\\s]+)*|https://[^,\\s]+(,https://[^,\\s]+)*)$" .) }}
{{- fail "etcd.url must look like http://host:2379 or https://host:2379, with commas between several of one kind." }}
{{- end }}
{{- end }}
{{- with .Values.postgresql.url }}
{{- if not (regexMatch "^postgres(ql)?://\\S+$" .) }}
{{- fail "postgresql.url must look like postgres://user@host:5432/database." }}
{{- end }}
{{- end }}
{{- with .Values.redis.url }}
{{- if not (regexMatch "^rediss?(://\\S+|\\+sentinel://[^/\\s]+/[^/\\s]+(/[0-9]+)?)$" .) }}
{{- fail "redis.url must look like redis://host:6379 or redis+sentinel://host:26379,host2:26379/MASTER, with rediss for TLS." }}
{{- end }}
{{- end }}
{{- if and .Values.redis.sentinelSecret (not (contains "+sentinel://" .Values.redis.url)) }}
{{- fail "redis.sentinelSecret needs a redis.url that starts with redis+sentinel:// or rediss+sentinel://." }}
{{- end }}
{{- with .Values.jaeger.url }}
{{- if not (regexMatch "^https?://\\S+$" .) }}
{{- fail "jaeger.url must look like http://host:4318." }}
{{- end }}
{{- end }}
{{- range $store := list "etcd" "postgresql" "redis" }}
{{- if regexMatch "://[^/@]*:[^/]*@|[?&]password=" (get $.Values $store).url }}
{{- fail (printf "%s.url holds a password, which anyone who can list pods would see: put it in a Secret under the key `password` and name that in %s.existingSecret." $store $store) }}
{{- end }}
{{- end }}
{{- range $store, $scheme := dict "etcd" "https://" "postgresql" "postgres" "redis" "rediss://" }}
{{- with get $.Values $store }}
{{- if and (or .tls.caSecret .tls.clientSecret) (not (hasPrefix $scheme (replace "+sentinel://" "://" .url))) }}
{{- fail (printf "%s.tls is for an outside server: give a %s.url that starts with %s." $store $store $scheme) }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.etcd }}
{{- if and .url (ne (empty .user) (empty .existingSecret)) }}
{{- fail "For an outside server, etcd.user and etcd.existingSecret need each other." }}
{{- end }}
{{- if and .user (not .url) }}
{{- fail "etcd.user is for an outside server in etcd.url. The bundled one has the user root." }}
{{- end }}
{{- end }}

{{- range $name, $_ := .Values.login.jwt.providers }}
{{- if not (regexMatch "^[a-z0-9_]+$" $name) }}
{{- fail (printf "login.jwt.providers.%s needs a name of lower-case letters, digits and _." $name) }}
{{- end }}
{{- end }}
{{- $providers := include "cellmesh.jwtProviders" $ | fromYamlArray }}
{{- $urls := dict "admin.tracesUrl" .Values.admin.tracesUrl }}
{{- range $providers }}
{{- if not (and .issuer .audience (eq (len (compact (list .jwksUrl .publicKeySecret .existingSecret))) 1)) }}
{{- fail (printf "%s needs an issuer, an audience, and just one of jwksUrl, publicKeySecret and existingSecret." .path) }}
{{- end }}
{{- $_ := set $urls (printf "%s.jwksUrl" .path) .jwksUrl }}
{{- end }}
{{- if and (not $providers) (eq (include "cellmesh.guests" $) "false") }}
{{- fail "With login.guests off and no login.jwt, nobody could log in." }}
{{- end }}
{{- range $name, $url := $urls }}
{{- if and $url (not (regexMatch "^https?://\\S+$" $url)) }}
{{- fail (printf "%s must look like https://host/path." $name) }}
{{- end }}
{{- end }}

{{- range $name, $tls := dict "gate" .Values.gate.tls "admin" (.Values.admin.tls | default dict) }}
{{- if and (or .existingSecret .host .caSecret) (not (and .existingSecret .host)) }}
{{- fail (printf "%s.tls needs both existingSecret, a kubernetes.io/tls Secret, and host, a name in its certificate." $name) }}
{{- end }}
{{- if not (regexMatch "^[-.a-zA-Z0-9]*$" (.host | default "")) }}
{{- fail (printf "%s.tls.host must look like %s.example.com, with no scheme, port or wildcard." $name $name) }}
{{- end }}
{{- end }}
{{- with (.Values.admin.tls).host }}
{{- if eq . ($.Values.gate.tls.host | default "") }}
{{- fail "admin.tls.host must differ from gate.tls.host, for the two names lead to different pods." }}
{{- end }}
{{- end }}

{{- with .Values.gate }}
{{- range .trustedProxies }}
{{- if not (regexMatch "^([0-9]{1,3}(\\.[0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)(/[0-9]{1,3})?$" .) }}
{{- fail (printf "gate.trustedProxies takes networks such as 10.0.0.0/8, and %s is none." .) }}
{{- end }}
{{- end }}
{{- if and .proxyProtocol (not .trustedProxies) }}
{{- fail "gate.proxyProtocol needs gate.trustedProxies, the networks that may send its header." }}
{{- end }}
{{- if ne (empty .regions.volume) (empty .regions.file) }}
{{- fail "gate.regions needs both a volume and the file's path in it." }}
{{- end }}
{{- end }}
{{- $allowed := list "persistentVolumeClaim" "csi" "ephemeral" "image" "emptyDir" "configMap" "secret" "projected" }}
{{- range $name, $volume := dict "gate.regions" .Values.gate.regions.volume "persistence.events" .Values.persistence.events.volume }}
{{- if and $volume (not (and (eq (len $volume) 1) (has (first (keys $volume)) $allowed))) }}
{{- fail (printf "%s.volume must have just one key, of those that a restricted pod may use: %s." $name (join ", " $allowed)) }}
{{- end }}
{{- end }}

{{- range $name, $endpoint := .Values.persistence.endpoints }}
{{- if not (regexMatch "^[a-z0-9_]+$" $name) }}
{{- fail (printf "persistence.endpoints.%s needs a name of lower-case letters, digits and _." $name) }}
{{- end }}
{{- if not (regexMatch "^https?://[^,\\s/@]+(/[^,\\s]*)?$" .url) }}
{{- fail (printf "persistence.endpoints.%s.url must look like https://host/path, with no password, and %%2C for a comma." $name) }}
{{- end }}
{{- if and .header (not .existingSecret) }}
{{- fail (printf "persistence.endpoints.%s.header needs an existingSecret to send in it." $name) }}
{{- end }}
{{- end }}

{{- with .Values.monitoring }}
{{- if and .serviceMonitor $.Values.networkPolicy.enabled (not $.Values.networkPolicy.adminFrom) }}
{{- fail "The NetworkPolicies would keep Prometheus from the metrics: list it in networkPolicy.adminFrom." }}
{{- end }}
{{- if and .prometheusRule (not .serviceMonitor) }}
{{- fail "monitoring.prometheusRule needs monitoring.serviceMonitor, whose job its rules look at." }}
{{- end }}
{{- end }}

{{- /* These two ask the cluster, so `helm template` passes them. The Job of secrets.yaml makes the second check too. */}}
{{- if not .Values.mesh.existingSecret }}
{{- $name := printf "%s-mesh" .Release.Name }}
{{- $running := dig "status" "replicas" 0 (lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-base" .Release.Name)) }}
{{- if and $running (not (lookup "v1" "Secret" .Release.Namespace $name)) }}
{{- fail (printf "The world is running, but there is no Secret %s, and pods with a new secret would take the others for dead: name a Secret with the running pods' secret in mesh.existingSecret, or stop the world first." $name) }}
{{- end }}
{{- end }}
{{- if not (or .Values.postgresql.url .Values.postgresql.existingSecret) }}
{{- $name := printf "%s-postgresql" .Release.Name }}
{{- if and (not (lookup "v1" "Secret" .Release.Namespace $name)) (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" $name)) }}
{{- fail (printf "The volume data-%s-0 holds a database, but the Secret %s with its password is gone: name a Secret with that password in postgresql.existingSecret, or delete the volume to start a new world." $name $name) }}
{{- end }}
{{- end }}
