PYTHON ?= python3
KAFKA_PORT ?= 9092
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint kafka chaos bench bench-quick bench-runtimes bench-gpu accuracy profile dashboards

setup: $(READY)

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "uv>=0.8,<1"
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	touch $@

demo: $(READY)
	@$(BIN)/sae-monitor demo

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The launcher needs only the standard library, so it leaves a user's install as it is.
kafka:
	$(PYTHON) -m tests.kafka_broker --port $(KAFKA_PORT)

chaos: $(READY)
	$(BIN)/python -m benchmarks.chaos

bench: $(READY)
	$(BIN)/python -m benchmarks.encoder --device auto
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.stream
	$(BIN)/python -m benchmarks.detectors
	$(BIN)/python -m benchmarks.host
	$(BIN)/python -m benchmarks.kafka latency overhead

bench-quick: $(READY)
	@$(BIN)/python -m benchmarks.encoder --quick

bench-runtimes: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group runtimes
	$(BIN)/python -m benchmarks.runtimes

# It installs nothing, so that it also runs in a GPU machine's own Python.
bench-gpu:
	@$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu

# DATA is a folder with the public sets that docs/validation.md lists.
accuracy: $(READY)
	$(BIN)/python -m benchmarks.accuracy $(DATA)
	$(BIN)/python -m benchmarks.policies $(DATA)
	$(if $(DATA),$(BIN)/python -m benchmarks.triggers $(DATA))

profile: $(READY)
	$(BIN)/python -m recipes.sources $(or $(DATA),$(error set DATA))
	$(BIN)/python -m recipes.feature_contexts $(DATA)
	$(BIN)/python -m recipes.history_cues $(DATA)
	$(BIN)/python -m recipes.default_profile $(DATA)

dashboards: $(READY)
	$(BIN)/python -m grafana.build
