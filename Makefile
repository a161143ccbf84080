PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test bench playground

demo: $(VENV)/.core
	$(BIN)/pyplyne run -C pipelines sales.ply
	$(BIN)/pyplyne run -C pipelines sales.ply --target totals --quiet
	$(BIN)/pyplyne graph pipelines/sales.ply -o pipelines/out/sales.svg
	@echo "The graph is in pipelines/out/sales.svg"

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q pyplyne
	$(BIN)/pytest -n auto --dist worksteal

bench: $(VENV)/.bench $(VENV)/peers
	$(BIN)/python -m compileall -q pyplyne benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

playground: $(VENV)/.core
	$(BIN)/python playground/build.py

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

# .core, .test and .bench mark that the package is installed with that extra.
$(VENV)/.%: pyproject.toml | $(VENV)/bin/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e '.$(if $(filter core,$*),,[$*])'
	@touch $@

$(VENV)/peers: benchmarks/peers.txt | $(VENV)/bin/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --compile-bytecode --python $@/bin/python -r $<
