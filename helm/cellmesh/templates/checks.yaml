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
{{- if not (regexMatch "^http://[^,\\s]+(,http://[^,\\s]+)*$" .) }}
{{- fail "etcd.url must look like http://host:2379, with commas between several." }}
{{- end }}
{{- end }}
{{- with .Values.postgresql.url }}
{{- if not (regexMatch "^postgres(ql)?://\\S+$" .) }}
{{- fail "postgresql.url must look like postgres://user@host:5432/database." }}
{{- end }}
{{- end }}
{{- with .Values.redis.url }}
{{- if not (regexMatch "^redis://\\S+$" .) }}
{{- fail "redis.url must look like redis://host:6379." }}
{{- end }}
{{- end }}
{{- with .Values.jaeger.url }}
{{- if not (regexMatch "^https?://\\S+$" .) }}
{{- fail "jaeger.url must look like http://host:4318." }}
{{- end }}
{{- end }}
{{- range $store := list "postgresql" "redis" }}
{{- if regexMatch "://[^/@]*:[^/]*@|[?&]password=" (get $.Values $store).url }}
{{- fail (printf "%s.url holds a password, which anyone who can list pods would see: put it in a Secret under the key `password` and name that in %s.existingSecret." $store $store) }}
{{- end }}
{{- end }}

{{- if not (or .Values.postgresql.url .Values.postgresql.existingSecret) }}
{{- $name := printf "%s-postgresql" .Release.Name }}
{{- if and (not (lookup "v1" "Secret" .Release.Namespace $name)) (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" $name)) }}
{{- fail (printf "The volume data-%s-0 holds a database, but the Secret %s with its password is gone: name a Secret with that password in postgresql.existingSecret, or delete the volume to start a new world." $name $name) }}
{{- end }}
{{- end }}
