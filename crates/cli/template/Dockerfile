# docker build -t mygame:1 .

# Built from the engine's deploy/Dockerfile. Its glibc must be no older than the one that the game is linked against.
ARG ENGINE_IMAGE=cellmesh:dev
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm

FROM ${BUILD_IMAGE} AS compiled
WORKDIR /src
COPY . .
RUN cargo build --release && cp target/release/libmygame.so /

FROM scratch AS prebuilt
ARG PROFILE=release
COPY target/${PROFILE}/libmygame.so /

# `compiled` builds the game here, which cannot reach an engine that Cargo.toml names by a path.
# `prebuilt` takes the result of `cargo build --release` on Linux.
FROM compiled AS library

FROM ${ENGINE_IMAGE}
COPY --from=library /libmygame.so /game/
COPY web /game/web
