# docker build -t mygame:1 .

# Built from the engine's deploy/Dockerfile. Its glibc must be no older than the one that the game is linked against.
ARG ENGINE_IMAGE=cellmesh:dev
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm

# Docker without BuildKit runs every stage, so these two do no work. They only say what `library` starts from.
FROM ${BUILD_IMAGE} AS compiled
ENV INPUT=.

FROM ${ENGINE_IMAGE} AS prebuilt
ARG PROFILE=release
ENV INPUT=target/${PROFILE}/libmygame.so

# `compiled` builds the game here, which cannot reach an engine that Cargo.toml names by a path.
# `prebuilt` takes the result of `cargo build --release` on Linux.
FROM compiled AS library
COPY ${INPUT} /src/
RUN if [ "$INPUT" = . ]; then cd /src && cargo build --release && cp target/release/libmygame.so .; fi

FROM ${ENGINE_IMAGE}
COPY --from=library /src/libmygame.so /game/
COPY web /game/web
