# `make run` and `make test` set up all else that they need, given what README.md names.

PROTOX := .tools/bin/protox
# Maps that others have made are not in the repository; see docs/pathfinding.md.
MAPS ?= ../shared/maps
SEEDS ?= 200
FAULTS ?= 88
SEED ?= 0
# Cargo's profiles: one for the tests and the linter, and one for whatever runs under load.
TEST_PROFILE ?= dev
LOAD_PROFILE ?= release
BIN := $(CURDIR)/target/$(LOAD_PROFILE)
# With the whole workspace selected, each dependency has the same features for every program, and is built once.
BUILD := cargo build --workspace --locked
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
WEB := npm --prefix clients/web
WEB_MODULES := clients/web/node_modules/.package-lock.json

.PHONY: build run test lint sim chaos cluster-test fuzz bench bench-data bench-model bench-move bench-path bench-seams test-maps with-bench test-tools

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
	$(BIN)/cellmesh-bench sim --seeds 100 --without-fencing >target/reports/sim-without-fencing.json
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
	npm --prefix tests/colyseus ci
	ulimit -n 16384 && $(BIN)/cellmesh-bench plaza --plot target/reports/bench.svg $(BENCH) >target/reports/bench.json
	cat target/reports/bench.json

bench-data: with-bench test-tools
	mkdir -p target/reports
	$(BIN)/cellmesh-bench data >target/reports/data.json
	cat target/reports/data.json

bench-model:
	$(BUILD) --profile $(LOAD_PROFILE) --bin cellmesh-bench-model
	mkdir -p target/reports
	$(BIN)/cellmesh-bench-model >target/reports/model.json
	cat target/reports/model.json

bench-move: with-bench test-tools
	mkdir -p target/reports
	$(BIN)/cellmesh-bench moves >target/reports/move.json
	cat target/reports/move.json

bench-seams: with-bench test-tools
	mkdir -p target/reports
	ulimit -n 8192 && $(BIN)/cellmesh-bench seams >target/reports/seams.json
	cat target/reports/seams.json

bench-path: with-bench
	mkdir -p target/reports
	$(BIN)/cellmesh-bench paths $(MAPS)/grid >target/reports/path.json
	cat target/reports/path.json

test-maps: $(PROTOX)
	CELLMESH_MAPS=$(abspath $(MAPS)) cargo test --profile $(TEST_PROFILE) --workspace --locked --test files -- --ignored

with-bench: $(PROTOX)
	$(BUILD) --profile $(LOAD_PROFILE) --bin cellmesh --bin cellmesh-bench

test-tools:
	scripts/install-test-tools

# It stands in for protoc, which etcd-client's build runs; see .cargo/config.toml.
$(PROTOX):
	cargo install protox --locked --version 0.10.0 --features bin --debug --root .tools

$(WEB_MODULES): clients/web/package-lock.json | test-tools
	$(WEB) ci
