# From the repository's root:
#   docker build -f deploy/Dockerfile -t cellmesh:dev .
# Around a Linux binary that is already built:
#   docker build -f deploy/Dockerfile -t cellmesh:dev --build-arg SOURCE=prebuilt target/release

# The runtime's glibc must be no older than the one that the binary was linked against.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim
ARG SOURCE=compiled

# Docker without BuildKit runs every stage, so these two do no work. They only say what `binary` starts from.
FROM ${BUILD_IMAGE} AS compiled
ENV INPUT=.

FROM ${RUNTIME_IMAGE} AS prebuilt
ARG BINARY=cellmesh
ENV INPUT=${BINARY}

FROM ${SOURCE} AS binary
# The source's folder, or the binary itself.
COPY ${INPUT} /cellmesh
RUN if [ -d /cellmesh ]; then mv /cellmesh /src && make -C /src build && cp /src/target/release/cellmesh /cellmesh; fi

FROM ${RUNTIME_IMAGE}
# For an identity provider's keys, outside stores and a game's endpoints.
RUN test -s /etc/ssl/certs/ca-certificates.crt || \
  (apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists/*)
COPY --from=binary /cellmesh /usr/local/bin/cellmesh
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 7700 7701 7702 7710
ENTRYPOINT ["/usr/local/bin/cellmesh"]
