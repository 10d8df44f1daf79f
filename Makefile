# `make run` and `make test` set up all that they need. Rust comes first: https://rustup.rs

PROTOX := .tools/bin/protox
# Maps that others have made are not in the repository; see docs/pathfinding.md.
MAPS ?= ../shared/maps
SEEDS ?= 200
FAULTS ?= 54
SEED ?= 0
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
WEB := npm --prefix clients/web
WEB_MODULES := clients/web/node_modules/.package-lock.json

.PHONY: build run test lint sim chaos cluster-test bench-model bench-move bench-path bench-seams test-maps release-with-bench test-tools

build: $(PROTOX)
	cargo build --release --locked -p cellmesh-cli --features etcd

run: build
	target/release/cellmesh dev

# Each system test runs a whole cluster, so more than two at once would starve a small machine.
test: $(PROTOX) test-tools $(WEB_MODULES)
	cargo test --workspace --locked -- --test-threads 2
	CELLMESH_BIN=$(CURDIR)/target/debug/cellmesh $(WEB) test

lint: $(PROTOX) test-tools $(WEB_MODULES)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc -p cellmesh --no-deps --locked
	$(WEB) run lint
	$(WEB) run typecheck
	deploy/lint

# The second run plants a bug, and fails unless the simulator finds it.
sim: release-with-bench test-tools
	mkdir -p target/reports
	target/release/cellmesh-bench sim --first $(SEED) --seeds $(SEEDS) >target/reports/sim.json
	target/release/cellmesh-bench sim --seeds 30 --without-fencing >target/reports/sim-without-fencing.json
	cat target/reports/sim.json target/reports/sim-without-fencing.json

chaos: release-with-bench test-tools
	mkdir -p target/reports
	$(AS_ROOT) target/release/cellmesh-bench chaos --seed $(SEED) --faults $(FAULTS) --reports target/reports

cluster-test: release-with-bench
	CELLMESH_BIN=$(CURDIR)/target/release/cellmesh CELLMESH_BENCH_BIN=$(CURDIR)/target/release/cellmesh-bench \
		tests/cluster/run

bench-model: release-with-bench
	mkdir -p target/reports
	target/release/cellmesh-bench model >target/reports/model.json
	cat target/reports/model.json

bench-move: release-with-bench test-tools
	mkdir -p target/reports
	target/release/cellmesh-bench moves >target/reports/move.json
	cat target/reports/move.json

bench-seams: release-with-bench test-tools
	mkdir -p target/reports
	ulimit -n 8192 && target/release/cellmesh-bench seams >target/reports/seams.json
	cat target/reports/seams.json

bench-path: release-with-bench
	mkdir -p target/reports
	target/release/cellmesh-bench paths $(MAPS)/grid >target/reports/path.json
	cat target/reports/path.json

test-maps: $(PROTOX)
	CELLMESH_MAPS=$(abspath $(MAPS)) cargo test --workspace --locked --test files -- --ignored

release-with-bench: $(PROTOX)
	cargo build --release --locked -p cellmesh-cli -p cellmesh-tests --bins

test-tools:
	scripts/install-test-tools

# It stands in for protoc, which etcd-client's build runs; see .cargo/config.toml.
$(PROTOX):
	cargo install protox --version 0.10.0 --features bin --debug --root .tools

$(WEB_MODULES): clients/web/package-lock.json | test-tools
	$(WEB) ci
