PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

PLATFORMS := $(foreach system,manylinux_2_28 apple-darwin pc-windows-msvc,x86_64-$(system) aarch64-$(system))

.PHONY: demo test test-lowest check-wheels bench playground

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

# The tests, with each dependency at the lowest version that pyproject.toml admits.
test-lowest: | $(VENV)/bin/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)/lowest --resolution lowest-direct -e '.[test]'
	$(VENV)/lowest/bin/pytest -n auto --dist worksteal

# The core has to install without a compiler.
check-wheels: | $(VENV)/bin/uv
	@for platform in $(PLATFORMS); do for version in 3.11 3.12 3.13 3.14; do \
		echo "$$platform, Python $$version"; \
		$(BIN)/uv pip compile --quiet pyproject.toml --python $(BIN)/python --only-binary :all: \
			--python-platform $$platform --python-version $$version >/dev/null || exit 1; \
	done; done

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
