# `make run` and `make test` set up all else that they need, given what README.md names.

PROTOX := .tools/bin/protox
# Maps that others have made are not in the repository; see docs/pathfinding.md.
MAPS ?= ../shared/maps
SEEDS ?= 200
PLANTED_SEEDS ?= 100
FAULTS ?= 90
SEED ?= 0
# Cargo's profiles: one for the tests and the linter, and one for whatever runs under load.
TEST_PROFILE ?= dev
LOAD_PROFILE ?= release
BIN := $(CURDIR)/target/$(LOAD_PROFILE)
# With the whole workspace selected, each dependency has the same features for every program, and is built once.
BUILD := cargo build --workspace --locked
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
# Colyseus runs on the version of Node that its makers ask for.
NODE_22 := PATH="$(CURDIR)/.tools/node/bin:$$PATH"
WEB := npm --prefix clients/web
WEB_MODULES := clients/web/node_modules/.package-lock.json

.PHONY: build run test lint sim chaos cluster-test fuzz bench bench-buildings bench-crowd bench-data bench-hits bench-model bench-move bench-path bench-split bench-wide test-maps with-bench test-tools

build: $(PROTOX)
	$(BUILD) --release --bin cellmesh

run: build
	target/release/cellmesh dev

# Each system test runs a whole cluster, so more than two at once would starve a small machine.
test: $(PROTOX) test-tools $(WEB_MODULES)
	cargo test --profile $(TEST_PROFILE) --workspace --locked -- --test-threads 2
	CELLMESH_BIN=$(CURDIR)/target/$(TEST_PROFILE:dev=debug)/cellmesh $(WEB) test
	CELLMESH_BIN=$(CURDIR)/target/$(TEST_PROFILE:dev=debug)/cellmesh clients/csharp/test

lint: $(PROTOX) test-tools $(WEB_MODULES)
	cargo fmt --all --check
	cargo clippy --profile $(TEST_PROFILE) --workspace --all-targets --locked -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --profile $(TEST_PROFILE) -p cellmesh --no-deps --locked
	$(WEB) run lint
	$(WEB) run typecheck
	deploy/lint

# The second run plants a bug, and fails unless the simulator finds it.
sim: with-bench test-tools
	mkdir -p target/reports
	$(BIN)/cellmesh-bench sim --first $(SEED) --seeds $(SEEDS) >target/reports/sim.json
	$(BIN)/cellmesh-bench sim --seeds $(PLANTED_SEEDS) --without-fencing >target/reports/sim-without-fencing.json
	cat target/reports/sim.json target/reports/sim-without-fencing.json

chaos: with-bench test-tools
	mkdir -p target/reports
	$(AS_ROOT) $(BIN)/cellmesh-bench chaos --seed $(SEED) --faults $(FAULTS) --reports target/reports

cluster-test: with-bench
	CELLMESH_BIN=$(BIN)/cellmesh CELLMESH_BENCH_BIN=$(BIN)/cellmesh-bench tests/cluster/run

# A hundred times the rounds that `make test` has, and each time other ones.
fuzz: $(PROTOX)
	PROPTEST_CASES=25600 cargo test --profile $(TEST_PROFILE) --workspace --locked --lib a_damaged_call
	CELLMESH_FUZZ_TIMES=100 CELLMESH_FUZZ_SEED=$$(date +%s) cargo test --profile $(TEST_PROFILE) --workspace --locked --test system fuzz::

bench: with-bench test-tools
	mkdir -p target/reports
	scripts/provide node nodejs=22
	$(NODE_22) npm --prefix tests/colyseus ci
	ulimit -Sn "$$(ulimit -Hn)" && $(NODE_22) $(BIN)/cellmesh-bench plaza --plot target/reports/bench.svg $(BENCH) >target/reports/bench.json
	cat target/reports/bench.json

bench-data: with-bench test-tools
	mkdir -p target/reports
	$(BIN)/cellmesh-bench data >target/reports/data.json
	cat target/reports/data.json

bench-hits: with-bench test-tools
	mkdir -p target/reports
	$(BIN)/cellmesh-bench plaza --only hits >target/reports/hits.json
	cat target/reports/hits.json

bench-model:
	$(BUILD) --profile $(LOAD_PROFILE) --bin cellmesh-bench-model
	mkdir -p target/reports
	$(BIN)/cellmesh-bench-model >target/reports/model.json
	cat target/reports/model.json

bench-move: with-bench test-tools
	mkdir -p target/reports
	$(BIN)/cellmesh-bench moves >target/reports/move.json
	cat target/reports/move.json

bench-split: with-bench test-tools
	mkdir -p target/reports
	ulimit -n 8192 && $(BIN)/cellmesh-bench split >target/reports/split.json
	cat target/reports/split.json

bench-buildings: with-bench test-tools
	mkdir -p target/reports
	ulimit -Sn "$$(ulimit -Hn)" && $(BIN)/cellmesh-bench plaza --only buildings >target/reports/buildings.json
	cat target/reports/buildings.json

bench-crowd: with-bench
	mkdir -p target/reports
	$(BIN)/cellmesh-bench march >target/reports/crowd.json
	cat target/reports/crowd.json

bench-path: with-bench target/detour
	mkdir -p target/reports
	$(BIN)/cellmesh-bench paths $(MAPS)/grid --meshes $(MAPS)/mesh --detour target/detour >target/reports/path.json
	cat target/reports/path.json

bench-wide: with-bench test-tools $(WEB_MODULES)
	mkdir -p target/reports
	ulimit -Sn "$$(ulimit -Hn)" && $(BIN)/cellmesh-bench plaza --only wide >target/reports/wide.json
	$(WEB) run --silent bench >target/reports/decoding-web.json
	clients/csharp/bench >target/reports/decoding-csharp.json
	cat target/reports/wide.json target/reports/decoding-web.json target/reports/decoding-csharp.json

test-maps: $(PROTOX)
	CELLMESH_MAPS=$(abspath $(MAPS)) cargo test --profile $(TEST_PROFILE) --workspace --locked --test files -- --ignored

with-bench: $(PROTOX)
	$(BUILD) --profile $(LOAD_PROFILE) --bin cellmesh --bin cellmesh-bench

test-tools:
	scripts/install-test-tools

# It stands in for protoc, which etcd-client's build runs; see .cargo/config.toml.
$(PROTOX):
	cargo install protox --locked --version 0.10.0 --features bin --debug --root .tools

target/detour: tests/detour/main.cpp
	test -d /usr/include/recastnavigation || { $(AS_ROOT) apt-get update -q && $(AS_ROOT) apt-get install -y -q g++ librecast-dev; }
	mkdir -p target
	$(CXX) -std=c++17 -O2 -Wall -Werror -isystem /usr/include/recastnavigation $< -lDetour -o $@

$(WEB_MODULES): clients/web/package-lock.json | test-tools
	$(WEB) ci
